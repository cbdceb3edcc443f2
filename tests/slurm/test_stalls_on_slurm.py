"""Hangs and stragglers in a Slurm step."""

import pytest

from harness.attempts import next_attempt
from harness.workers import order_all


def test_a_step_warns_once_and_gives_its_stacks_to_the_login_node(box, slurm):
    step = slurm.start("srun -N3 rankrun --hang-warn 1 puppet.py progress")
    workers = box.workers(3)
    workers[1].order("sleep_long")
    step.says("no progress for")
    slurm.run(f"rankctl stacks --job {workers[0]['SLURM_JOB_ID']}").prints(
        r"^rank 1 \(node2\) is in sleep_long")
    assert step.err.count("no progress for") == 1


@pytest.mark.parametrize("handling, notice", [("exit_on:USR1", "5m"), ("count:USR1", "2s")])
def test_a_straggler_is_replaced_after_the_checkpoint_signal(box, slurm, handling, notice):
    step = slurm.start(f"srun -N3 --no-kill rankrun --spares 1 --stragglers replace "
                       f"--checkpoint-signal USR1@{notice} puppet.py {handling}")
    first = next_attempt(box, ["node1", "node2"])
    first[0].order("train:10:10000")
    first[1].order("train:10:20000")
    second = next_attempt(box, ["node1", "node3"], first)
    if handling == "count:USR1":
        assert [worker.signals for worker in first] == [["USR1"]] * 2
    order_all(second, "exit:0")
    step.exits(0).says("a spare replaces node2")
    assert "restart 1" not in step.err
