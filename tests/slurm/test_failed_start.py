"""A step in which a task cannot start ends long before --join-timeout."""

import pytest

from harness.workers import assert_world

# Each task runs this with the flags that its node is to get in $flags.
TASK = """#!/bin/bash
flags=$3
[[ $SLURM_PROCID != $1 ]] || flags=$2
eval "exec rankrun $flags record.py"
"""
FAULTS = {
    "log folder": ("--log-dir /proc/none", "", "log folder"),
    "config": ("--config none.yaml", "", "none.yaml"),
    "flag": ("--no-such-flag", "", "no-such-flag"),
    "size": ("--nnodes 5", "", "nnodes is 5"),
    "token file": ("--token-file none", "--token-file token", "none"),
    "wrong token": ("--token-file other", "--token-file token", "token is wrong"),
    "other kind": ("--xgboost=env", "", "--xgboost"),
}


@pytest.fixture(autouse=True)
def files(box):
    box.write("task.sh", TASK)
    box.write("token", "a" * 32).chmod(0o600)
    box.write("other", "b" * 32).chmod(0o600)


@pytest.mark.parametrize("task", [0, 2], ids=["coordinator", "other"])
@pytest.mark.parametrize("fault", FAULTS)
def test_one_task_ends_the_step(box, slurm, fault, task):
    bad, good, reason = FAULTS[fault]
    step = slurm.start(["srun", "-N3", "./task.sh", task, bad, good])
    step.exits(125).says(reason)
    assert not box.workers()


def test_the_others_name_the_task(slurm):
    step = slurm.run("srun -N2 --ntasks-per-node=2 ./task.sh 3 --no-such-flag ''", code=125)
    assert step.err.count("task 3 on node2 could not start") == 3


@pytest.mark.parametrize("task", [0, 1])
def test_with_torchruns_endpoint(slurm, task):
    flags = "--nnodes 3 --rdzv-backend c10d --rdzv-endpoint node1:29511 --rdzv-id 7"
    step = slurm.run(["srun", "-w", "node[1-3]", "./task.sh", task,
                      f"{flags} --log-dir /proc/none", flags], code=125)
    step.says(f"task {task} on node{task + 1} could not start")


def test_a_task_that_starts_late_is_told_too(slurm):
    late = "$([[ $SLURM_PROCID != 2 ]] || sleep 3)"
    step = slurm.run(["srun", "-N3", "./task.sh", 1, "--no-such-flag", late], code=125)
    assert step.err.count("task 1 on node2 could not start") == 2


def test_a_fault_in_every_task_is_exit_2(slurm):
    step = slurm.run("srun -N3 --ntasks-per-node=2 rankrun --no-such-flag record.py", code=2)
    assert len(step.messages) == 6


def test_an_elastic_run_does_without_the_node(box, slurm):
    flags = "--nnodes 2:3 --rdzv-conf last_call_timeout=2"
    slurm.run(["srun", "-N3", "./task.sh", 1, f"{flags} --log-dir /proc/none", flags], code=2)
    assert_world(box.workers(), 1, 1, hosts=["node1", "node3"])


def test_an_elastic_run_ends_once_too_few_are_left(slurm):
    flags = "--nnodes 2:3"
    slurm.run(["srun", "-N3", "./task.sh", 0, flags, f"{flags} --log-dir /proc/none"], code=125)
