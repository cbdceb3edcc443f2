"""Warnings of ranks that never meet. slurm/test_safeguards_on_slurm.py has that of the signal."""

import pytest

from harness.frameworks import FRAMEWORK_TIMEOUT_SECS
from harness.nodes import all_exit, start_static
from harness.pytorch import TORCH_TIMEOUT_SECS

ALONE = "none has joined a process group"
MPI_WORLD = """\
import sys
from mpi4py import MPI
sys.stdout.write(f"size {MPI.COMM_WORLD.size}\\n")
"""


def as_shards(script):
    return f"--shards 2 --shard-dir out --no-python sh -c 'python {script} >$RANKRUN_SHARD_OUT'"


def count(launchers, text):
    return sum(launcher.err.count(text) for launcher in launchers)


def test_one_rank_on_each_of_two_nodes_gets_one_warning_while_it_runs(box, new_torch):
    launchers = start_static(box, "lone_steps.py wait")
    launchers[0].wait_for(lambda: count(launchers, ALONE), TORCH_TIMEOUT_SECS)
    box.run("rankctl stop")
    all_exit(launchers, 143)
    assert count(launchers, ALONE) == 1


def test_a_short_run_is_warned_at_its_end(box, new_torch):
    launcher = box.run("rankrun --nproc-per-node 2 lone_steps.py", timeout=TORCH_TIMEOUT_SECS)
    assert count([launcher], ALONE) == 1


@pytest.mark.parametrize("arguments", [
    "--nproc-per-node 2 lone_steps.py join",
    "--nproc-per-node 2 --no-python sh -c '[ $RANK = 1 ] || python lone_steps.py'",
    "--nproc-per-node 2 " + as_shards("lone_steps.py"),
], ids=["a group", "one trainer", "shards"])
def test_no_false_alarm(box, new_torch, arguments):
    assert ALONE not in box.run(f"rankrun {arguments}", timeout=TORCH_TIMEOUT_SECS).err


def test_mpi4py_without_pmi_gets_one_warning(box, jax):
    box.write("world.py", MPI_WORLD)
    launchers = all_exit(start_static(box, "--nproc-per-node 2 world.py"), 0,
                         timeout=FRAMEWORK_TIMEOUT_SECS)
    assert [launcher.out.count("size 1") for launcher in launchers] == [2, 2]
    assert count(launchers, "one rank in a run of 4, so each rank works alone; give --pmi") == 1


@pytest.mark.parametrize("arguments", [
    "world.py", "--nproc-per-node 2 " + as_shards("world.py"),
    "--nproc-per-node 2 --no-probe world.py", "--nproc-per-node 2 reads_files.py",
], ids=["one rank", "shards", "no probe", "through h5py"])
def test_mpi4py_may_be_meant_to_be_alone(box, jax, arguments):
    box.write("world.py", MPI_WORLD)
    box.write("h5py.py", MPI_WORLD)
    box.write("reads_files.py", "import h5py\n")
    assert "mpi4py" not in box.run(f"rankrun {arguments}", timeout=FRAMEWORK_TIMEOUT_SECS).err


def test_a_release_that_is_not_understood_runs_on_with_one_line(box):
    box.write("pytorch_lightning.py", """
class Trainer:
    def __init__(self, devices=None, num_nodes=1, strategy=None):
        print("trainer", devices, num_nodes, strategy)
""")
    box.write("old.py", "import pytorch_lightning\npytorch_lightning.Trainer()\n")
    launcher = box.run("rankrun --nproc-per-node 2 old.py")
    assert launcher.out.count("None") == 4
    assert count([launcher], "does not understand this release of pytorch_lightning") == 1
