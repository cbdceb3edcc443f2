"""srun --rankrun=env: PyTorch's variables, and no launcher."""

import pytest

from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.workers import assert_world, order_all, values

RECORD = "/usr/bin/python3 record.py"


def test_each_task_is_a_worker_with_nothing_above_it(box, spank):
    step = spank.run("srun -N2 --ntasks-per-node=3 --rankrun=env "
                     f"sh -c '{RECORD}; cat /proc/$PPID/comm'")
    assert_world(box.workers(), 3, 3, hosts=["node1", "node2"])
    assert step.out == "slurmstepd\n" * 6
    assert [name for name in box.workers()[0].env if name.startswith("SLURM_RANKRUN")] == []


@pytest.mark.parametrize("request_, local_ranks", [
    ("--gpus-per-node=2", ["0", "1"]), ("--gpus-per-task=1", ["0", "0"])])
def test_local_rank_is_a_device_that_the_task_sees(box, spank, request_, local_ranks):
    spank.run(f"srun -N1 -n2 {request_} --rankrun=env {RECORD}")
    assert values(box.workers(), "LOCAL_RANK") == local_ranks


@pytest.mark.parametrize("job, step", [
    ("-N4", "-N2 -n2 -w node[3-4] --export=NONE"),
    ("-N3 -n7", "-m cyclic"),
    ("-N3 --ntasks-per-node=2", "-n3 -m arbitrary -w node3,node1,node3"),
    ("-w node4 : -w node[1-2] -n4", "--het-group=0,1"),
    ("-w node1 : -w node3 : -w node2", "--het-group=1,2"),
])
def test_the_master_is_the_node_of_rank_0(box, spank, job, step):
    # Slurm forgets a component whose tasks have exited, so rank 0 must outlive every start.
    batch = spank.start_batch(job, f"srun {step} --rankrun=env /usr/bin/python3 puppet.py",
                              env={"MASTER_ADDR": "stale"})
    workers = box.workers(int(box.workers(2)[0]["WORLD_SIZE"]))
    order_all(workers, "exit:0")
    batch.exits(0)
    assert [worker.rank for worker in workers] == list(range(len(workers)))
    assert set(values(workers, "WORLD_SIZE")) == {str(len(workers))}
    assert set(values(workers, "MASTER_ADDR")) == {f"10.77.0.{workers[0].host[-1]}"}
    assert len(set(values(workers, "MASTER_PORT"))) == 1
    for host in {worker.host for worker in workers}:
        local = [worker for worker in workers if worker.host == host]
        assert values(local, "LOCAL_RANK") == [str(i) for i in range(len(local))]
        assert set(values(local, "LOCAL_WORLD_SIZE")) == {str(len(local))}


def test_steps_and_jobs_get_other_ports_within_the_sites_range(spank):
    spank.configure("ports=21000-21999")
    body = "srun printenv MASTER_PORT\n" * 2
    ports = {int(port) for _ in range(2)
             for port in spank.batch("--rankrun=env", body).out.split()}
    assert len(ports) == 4 and ports <= set(range(21000, 22000))


def test_the_users_port_is_kept_but_not_a_workers(spank):
    ask = "srun --overlap --rankrun=env printenv MASTER_PORT"
    spank.run(ask, env={"MASTER_PORT": "4242"}).prints("^4242$")
    outer, inner = spank.run(f"srun --rankrun sh -c 'echo $MASTER_PORT; {ask}'").out.split()
    assert outer != inner


def test_the_sites_interface_is_given_to_gloo(spank):
    spank.configure("interface=10.77.0.0/24")
    spank.run("srun --rankrun=env printenv GLOO_SOCKET_IFNAME").prints("^eth0$")


def test_node_names_that_do_not_resolve(box, make_slurm, plugin, new_torch):
    slurm = make_slurm(nodes=2, switches=["SLURM_LAB_ALIAS"])
    (slurm.cluster.dir / "plugstack.conf").write_text(f"required {plugin}\n")
    step = slurm.run("srun -N2 --rankrun=env python all_reduce.py", timeout=TORCH_TIMEOUT_SECS)
    assert step.out == "sum 3\n" * 2


def test_a_setting_that_cannot_be_honoured_fails_the_step(spank):
    spank.run("srun --rankrun=env true", code=1, env={"MASTER_PORT": "99999"}).says("99999")
    spank.configure("interface=ib0")
    spank.run("srun --rankrun=env true", code=1).says("interface=ib0")


def test_a_blank_in_place_of_the_equals_sign_gets_a_hint(spank):
    spank.run("srun --rankrun env true").says("did you mean --rankrun=env")
