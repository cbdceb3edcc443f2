"""Jobs on the cluster that lose workers, nodes and links, and go on."""

import signal

import pytest

from harness.attempts import next_attempt, overlap_checker
from harness.waiting import let_time_pass, wait_until
from harness.workers import order_all

TIMEOUT = 4
NODES = ["node1", "node2", "node3"]


@pytest.fixture
def puppet(box):
    yield f"--node-timeout {TIMEOUT} --report r.json {overlap_checker(box)}"
    assert not (box / "overlap-seen").exists()


def finish(box, workers):
    order_all(workers, "exit:0")
    wait_until(lambda: (box / "r.json").exists() and box.json("r.json")["exit_code"] == 0,
               "a report of success")


def test_a_killed_worker_restarts_every_node_in_place(box, slurm, puppet):
    step = slurm.start(f"srun -N3 rankrun --nproc-per-node 2 --max-restarts 1 {puppet}")
    first = next_attempt(box, NODES, each=2)
    slurm.cluster.host("node2").admin(f"kill -KILL {first[3].pid}")
    finish(box, next_attempt(box, NODES, first, each=2))
    step.exits(0).says("rank 3 .*SIGKILL", "restart 1 of 1")


@pytest.mark.parametrize("fault", ["crash", "link"])
@pytest.mark.parametrize("node, rest", [("node3", ["node1", "node2"]),
                                        ("node1", ["node3", "node2"])])
def test_the_others_go_on_without_a_node(box, make_slurm, puppet, fault, node, rest):
    slurm = make_slurm(nodes=3)
    slurm.start(f"srun -N3 --no-kill rankrun --nnodes 1:3 {puppet}")
    first = next_attempt(box, NODES)
    if fault == "crash":
        slurm.cluster.crash(node)
    else:
        slurm.cluster.host("switch").admin(f"ip link set {node} down")
    finish(box, next_attempt(box, rest, first))


def test_a_second_step_grows_the_run_from_two_nodes_to_four(box, slurm, puppet):
    command = ("rankrun --nnodes 2:4 --rdzv-backend c10d --rdzv-endpoint node1 --rdzv-id grow "
               f"--rdzv-conf last_call_timeout=5 {puppet}")
    steps = [slurm.start(f"srun -w node[1-2] {command}")]
    first = next_attempt(box, NODES[:2])
    steps.append(slurm.start(f"srun -w node[3-4] {command}"))
    finish(box, next_attempt(box, NODES + ["node4"], first))
    for step in steps:
        step.exits(0)


def test_the_last_node_of_a_step_is_the_spare(box, slurm, puppet):
    step = slurm.start(f"srun -N4 --ntasks-per-node=2 rankrun --spares 1 {puppet}")
    first = next_attempt(box, NODES, each=2)
    slurm.cluster.host("node2").admin("pkill -KILL --oldest --exact rankrun")
    finish(box, next_attempt(box, ["node1", "node4", "node3"], first, each=2))
    step.says("lost node2")


def test_scancel_reaches_each_worker_of_a_fault_tolerant_run_once(box, slurm, puppet):
    slurm.start(f"srun -N4 rankrun --spares 1 {puppet} count:TERM")
    workers = next_attempt(box, NODES)
    slurm.run(f"scancel --signal={signal.SIGTERM} {workers[0]['SLURM_JOB_ID']}")
    for worker in workers:
        worker.wait_for_signals("TERM")
    let_time_pass(2)
    finish(box, workers)
    assert [worker.signals for worker in box.workers()] == [["TERM"]] * 3


def test_a_long_suspension_disturbs_no_worker_of_a_fault_tolerant_run(box, slurm, puppet):
    step = slurm.start(f"srun -N3 rankrun --nnodes 1:3 {puppet}")
    workers = next_attempt(box, NODES)
    job = workers[0]["SLURM_JOB_ID"]
    slurm.cluster.login.admin(f"scontrol suspend {job}")
    wait_until(lambda: "T" in slurm.cluster.host("node3").admin(f"ps -o state= {workers[2].pid}"),
               "the workers to stop")
    let_time_pass(3 * TIMEOUT)
    slurm.cluster.login.admin(f"scontrol resume {job}")
    let_time_pass(2)
    finish(box, workers)
    step.exits(0)
    assert len(box.workers()) == 3


def test_an_outage_of_the_daemon_disturbs_no_worker(box, slurm, puppet):
    def start_daemon():
        return box.start_daemon(listen="10.77.0.254:29400", on=slurm.cluster.login)

    start_daemon()
    step = slurm.start(f"srun -N3 rankrun --rdzv-backend c10d --rdzv-endpoint login {puppet}")
    workers = next_attempt(box, NODES)
    slurm.cluster.login.admin("pkill -KILL --exact rendezvousd")
    let_time_pass(3 * TIMEOUT)
    start_daemon()
    wait_until(lambda: "running" in slurm.run("rankctl list --endpoint login:29400").out,
               "the daemon to have the run again")
    finish(box, workers)
    step.exits(0)
    assert len(box.workers()) == 3
