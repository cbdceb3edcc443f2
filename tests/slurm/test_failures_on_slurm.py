"""Failures of workers and nodes in a step."""

from harness.waiting import wait_until
from harness.workers import order_all


def test_one_of_16_sleeping_ranks_exits_42(box, slurm):
    step = slurm.start("srun -N4 --gpus-per-node=4 rankrun puppet.py child")
    box.workers(16)[9].order("exit:42")
    step.exits(42, timeout=10).says("rank 9 .*node3.*42")
    box.assert_no_process_left()


def test_a_node_that_crashes_is_named(box, make_slurm):
    slurm = make_slurm(nodes=3)
    step = slurm.start("srun -N3 rankrun --node-timeout 2 --report r.json puppet.py")
    box.workers(3)
    slurm.cluster.crash("node3")
    step.says("^rankrun:.*node3")
    box.wait_for_file("r.json")
    assert box.json("r.json")["exit_code"] == 125


def test_workers_go_on_if_no_suspension_follows_tstp(box, slurm):
    step = slurm.start("srun -N1 sh -c 'echo $$; exec rankrun puppet.py'")
    [worker], launcher = box.workers(1), step.prints(r"^\d+$")[0]
    host = slurm.cluster.host(worker.host)
    box.run(f"kill -TSTP {launcher}", on=host)
    wait_until(lambda: "T" in host.admin(f"ps -o state= {worker.pid}"), "the worker to pause")
    worker.order("exit:0")
    step.exits(0)


def test_a_run_that_recovers_from_a_lack_of_memory_exits_0(box, make_slurm):
    slurm = make_slurm(nodes=2, switches=["SLURM_LAB_MEMORY"])
    slurm.cluster.require_cgroups()
    job = slurm.start_batch("-N2 --mem=200M", "rankrun --max-restarts 1 puppet.py")
    workers = box.workers(2)
    box.forget_workers()
    workers[1].order("hoard_memory")
    order_all(box.workers(2), "exit:0")
    job.exits(0).says("rank 1 .*memory", "srun: error: node2: .*Out Of Memory")
