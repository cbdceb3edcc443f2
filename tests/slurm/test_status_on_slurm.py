"""rankctl --job from the login host, and a daemon that users share under MUNGE."""

import json

import pytest

from harness.isolation import OTHER_USER_ID, USER_ID
from harness.nodes import all_exit
from harness.workers import order_all


def status_of(slurm, job, **options):
    return json.loads(slurm.run(f"rankctl status --json --job {job}", **options).out)


@pytest.mark.parametrize("nodes, body", [
    (3, "srun rankrun puppet.py"),
    (3, "rankrun puppet.py"),
    (1, "srun rankrun puppet.py"),
    (1, "rankrun puppet.py"),
    (1, "rankrun --standalone puppet.py"),
    (2, "srun rankrun --no-store puppet.py"),
    (2, "srun rankrun --rdzv-backend c10d --rdzv-endpoint node2 puppet.py"),
    (2, "srun ./container.sh rankrun puppet.py"),
])
def test_the_owner_alone_sees_a_job_from_the_login_host(box, slurm, nodes, body):
    batch = slurm.start_batch(f"--nodes={nodes} --nodelist=node[1-{nodes}]", body)
    workers = box.workers(nodes)
    job = workers[0]["SLURM_JOB_ID"]
    status = status_of(slurm, job)
    assert status["state"] == "running"
    assert [member["node"] for member in status["members"]] == [
        f"node{number + 1}" for number in range(nodes)]
    slurm.run(f"rankctl status --job {job}", code=125, uid=OTHER_USER_ID).says("another user")
    order_all(workers, "exit:0")
    batch.exits(0)


def test_a_step_can_be_chosen(box, slurm):
    step = "srun --nodes=1 --ntasks=1 --ntasks-per-node=1 --nodelist=node{} rankrun puppet.py &"
    slurm.start_batch("--nodes=2 --nodelist=node[1-2]",
                      f"{step.format(1)}\n{step.format(2)}\nwait")
    job = box.workers(2)[0]["SLURM_JOB_ID"]
    slurm.run(f"rankctl list --job {job}").prints(rf"^{job}\.0 ", rf"^{job}\.1 ")
    assert status_of(slurm, f"{job}.1")["run_id"] == f"{job}.1"


def test_a_job_that_is_not_running_is_named(slurm):
    slurm.run("rankctl status --job 99999", code=1).says("99999")


def test_a_job_without_a_launcher_is_named(box, slurm):
    slurm.start("srun python3 puppet.py")
    job = box.workers(1)[0]["SLURM_JOB_ID"]
    slurm.run(f"rankctl status --job {job}", code=1).says(f"no rankrun answers in job {job}")


def test_a_range_of_ports_that_the_user_chose_is_searched(box, slurm):
    env = {"SLURM_RANKRUN_PORTS": "32000-32099"}
    slurm.start("srun -N2 rankrun puppet.py", env=env)
    job = box.workers(2)[0]["SLURM_JOB_ID"]
    slurm.run(f"rankctl status --job {job}", code=1)
    assert status_of(slurm, job, env=env)["world_size"] == 2


def test_users_of_one_daemon_neither_see_nor_disturb_each_other(box, slurm):
    box.write("d.yaml", "auth: munge\nmax_runs_per_user: 1\n")
    daemon = box.start_daemon("--config d.yaml", "10.77.0.254:0", on=slurm.cluster.login)
    flags = f"--nnodes 2 --rdzv-backend c10d --rdzv-endpoint {daemon.endpoint}"

    def start(arguments, node, **options):
        return box.start(f"rankrun {flags} {arguments}", on=slurm.cluster.host(node), **options)

    def listed(**options):
        runs = slurm.run(f"rankctl list --json --endpoint {daemon.endpoint}", **options).out
        return [(run["script"], run["uid"]) for run in json.loads(runs)]

    first = start("--rdzv-id same --verbose puppet.py", "node1")
    first.says("reached")
    assert (listed(), listed(uid=OTHER_USER_ID)) == ([("puppet.py", USER_ID)], [])
    all_exit([start("--rdzv-id same --no-python sh -c 'exit 9'", node, uid=OTHER_USER_ID)
              for node in ("node2", "node3")], 9)
    start("--rdzv-id second record.py", "node2").exits(125).says("max_runs_per_user")
    second = start("--rdzv-id same puppet.py", "node2")
    order_all(box.workers(2), "exit:0")
    for launcher in all_exit([first, second], 0):
        assert "unauthenticated" not in launcher.err
