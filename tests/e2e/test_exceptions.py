"""Exceptions that the script or its framework catches, and those that many ranks share."""

import pytest

from harness.frameworks import FRAMEWORK_TIMEOUT_SECS
from harness.nodes import all_exit, start_static
from harness.times import without_times

CLEANS_UP = """\
import time, hydra, torch, torch.distributed as dist
@hydra.main(version_base=None)
def main(config):
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    try:
        for step in range(10):
            if rank == 2 and step == 5:
                raise ValueError("batch is empty")
            dist.all_reduce(torch.ones(1))
    finally:
        dist.destroy_process_group()
        time.sleep(config.flush * (rank == 2))
main()
"""


@pytest.mark.parametrize("flush", [1, 900])
def test_the_rank_that_raised_under_hydra_is_named_however_long_it_cleans_up(
        box, network, torch_frameworks, flush):
    box.write("w.py", CLEANS_UP)
    launchers = start_static(
        box, f"--nproc-per-node 2 --preload torch --report rNODE.json w.py +flush={flush}",
        hosts=network.hosts(2))
    all_exit(launchers, 1, timeout=FRAMEWORK_TIMEOUT_SECS)[1].says('raise ValueError')
    assert box.json("r0.json")["cause"].items() >= {
        "rank": 2, "message": "ValueError: batch is empty", "file": "w.py", "line": 9}.items()


@pytest.mark.parametrize("function", ["sys.exit", "exit"])
def test_the_exception_behind_an_exit_is_reported_with_that_code(box, function):
    box.write("w.py", f"import sys\ntry:\n    1 / 0\nexcept Exception:\n    {function}(7)\n")
    box.run("rankrun w.py", 7).says("exit 7", "w.py:3: ZeroDivisionError")


def test_an_exit_that_the_script_has_survived_is_forgotten(box):
    box.write("w.py", """\
import os, sys, time, _rankrun_probe.failure as failure
try:
    try:
        1 / 0
    except Exception:
        sys.exit(1)
except SystemExit:
    assert os.path.getsize(failure.RECORDER.exception_path)
while os.path.getsize(failure.RECORDER.exception_path):
    time.sleep(0.05)
sys.exit(5)
""")
    assert "ZeroDivisionError" not in box.run("rankrun w.py", 5).err


def test_an_exception_is_forgotten_if_the_script_destroys_its_group_and_goes_on(box, new_torch):
    box.write("w.py", """\
import os, sys, time, torch.distributed as dist, _rankrun_probe.failure as failure
dist.init_process_group("gloo")
try:
    1 / 0
except Exception:
    dist.destroy_process_group()
    assert os.path.getsize(failure.RECORDER.exception_path)
deadline = time.monotonic() + 10
while os.path.getsize(failure.RECORDER.exception_path) and time.monotonic() < deadline:
    time.sleep(0.05)
sys.exit(5)
""")
    assert "ZeroDivisionError" not in box.run("rankrun w.py", 5, FRAMEWORK_TIMEOUT_SECS).err


def test_sys_exit_looks_and_works_as_it_does_without_the_probe(box):
    box.write("w.py", """\
import inspect, pickle, sys
class Holder:
    exit = sys.exit
print(sys.exit, sys.exit.__name__, sys.exit.__doc__, exit, inspect.signature(sys.exit))
print(pickle.loads(pickle.dumps(sys.exit)) is sys.exit)
Holder().exit(3)
""")
    assert box.run("rankrun w.py", 3).out == box.run("python3 w.py", 3).out


# The ranks reach the line at different times, as they do after a slow import.
TYPO = "import os, time, rankrun\nrankrun.barrier()\ntime.sleep(int(os.environ['RANK']) / 40)\n"


def test_one_error_on_all_ranks_is_said_once(box, network):
    box.write("w.py", TYPO + "lerning_rate")
    launchers = start_static(box, "--nproc-per-node 4 --report rNODE.json w.py",
                             hosts=network.hosts(2))
    for launcher in all_exit(launchers, 1):
        assert without_times(launcher.messages[-1]) == (
            "rankrun: all 8 ranks: NameError: name 'lerning_rate' is not defined at w.py:4")
    assert box.json("r0.json")["cause"].items() >= {"failed_ranks": 8, "line": 4}.items()


def test_one_error_on_most_ranks_is_counted_although_its_text_has_the_rank(box):
    box.write("w.py", TYPO + "rank = os.environ['RANK']\nassert rank == '0', rank\ntime.sleep(900)")
    box.run("rankrun --nproc-per-node 4 w.py", 1).says(
        r"3 of 4 ranks: AssertionError: \d at w.py:5", "stopped 1 other rank")


@pytest.mark.parametrize("condition, is_set_aside", [("True", False), ("rank >= 2", True)])
def test_only_an_error_of_one_node_is_held_against_it(box, network, condition, is_set_aside):
    box.write("w.py", TYPO + f"rank = int(os.environ['RANK'])\nassert not {condition}\n"
              "time.sleep(900)")
    launchers = start_static(box, "--nnodes 2 --spares 1 --nproc-per-node 2 --max-restarts 1 w.py",
                             count=3, hosts=network.hosts(3))
    assert ("set aside" in all_exit(launchers, 1)[0].err) == is_set_aside
