"""--shards on the cluster."""

from harness.shards import Gate, assert_complete, command, results, starts
from harness.waiting import wait_until

FLAGS = "--nproc-per-node 2 --shards 12 --shard-dir out"
HOLD = "((shard < 4)) || pass gate"


def test_a_cancelled_job_is_finished_by_a_second_which_loses_a_launcher(box, slurm):
    gate = Gate(box)
    script = command(box, f"echo $PPID >$shard.pid; mv $shard.pid slot.$HOSTNAME; {HOLD}")
    step = slurm.start(f"srun -N2 rankrun {FLAGS} {script}")
    starts(box, 8)
    wait_until(lambda: len(results(box)) == 4, "four results")
    slurm.run("scancel --user=alice")
    assert step.wait() != 0
    assert results(box) == [0, 1, 2, 3]

    for path in box.dir.glob("slot.*"):
        path.unlink()
    job = slurm.start_batch("-w node1,node2 --no-kill", f"rankrun {FLAGS} {script}")
    wait_until(lambda: len(list(box.dir.glob("slot.*"))) == 2, "both nodes")
    # The slot's parent is the keeper, and the keeper's is the launcher.
    slurm.cluster.host("node2").admin(
        f"kill -KILL $(ps -o ppid= $(ps -o ppid= $(cat {box / 'slot.node2'})))")
    gate.open()
    job.exits(0).says("4 of 12 shards are finished in", "lost node2")
    assert results(box) == list(range(12))


def test_the_tasks_of_a_step_are_slots(box, slurm):
    gate = Gate(box)
    step = slurm.start("srun -N2 --ntasks-per-node 2 rankrun --shards 12 --shard-dir out "
                       f"{command(box, HOLD)}")
    assert {start.rank for start in starts(box, 8)} == {0, 1, 2, 3}
    gate.open()
    step.exits(0)
    assert_complete(box, 12)
