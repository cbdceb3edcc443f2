"""The warning that --hang-timeout does not apply to a Python worker."""

import pytest

from harness.nodes import all_exit, start_static

RUN = "rankrun --nproc-per-node 2 --hang-timeout 1h"
NO_PROBE = r"--hang-timeout does not cover rank \d"
NO_STEPS = "--hang-timeout never applied"
# The launcher can only find a wrapper's Python while it runs.
BRIEF = "import time; time.sleep(1)"


def warnings(*launchers):
    return [line for launcher in launchers for line in launcher.messages if "warning" in line]


@pytest.mark.parametrize("arguments, cure", [
    ("--no-python python3 -I -c pass", "without -I, -E and -S"),
    ("--no-probe record.py", "--no-probe .* leave that out"),
    (f"--no-python sh -c \"PYTHONPATH= python3 -c '{BRIEF}'; true\"", "keep PYTHONPATH"),
    ("--no-python ./isolated.py", "without -I, -E and -S")])
def test_a_python_without_the_probe_is_named_once(box, arguments, cure):
    box.write("isolated.py", f"#!/usr/bin/python3 -E\n{BRIEF}\n")
    launcher = box.run(f"{RUN} {arguments}")
    launcher.says(f"{NO_PROBE}.*{cure}")
    assert len(warnings(launcher)) == 1


def test_the_warning_comes_while_the_worker_runs(box):
    launcher = box.start("rankrun --hang-timeout 1 --no-python env -u PYTHONPATH python3 puppet.py")
    launcher.says(NO_PROBE)
    box.workers(1)[0].order("exit:0")
    assert len(warnings(launcher.exits(0))) == 1


def test_several_nodes_and_attempts_have_one_warning(box, network):
    launchers = all_exit(start_static(
        box, "--hang-timeout 1h --max-restarts 1 --no-python python3 -I -c 'exit(3)'",
        hosts=network.hosts(2)), 3)
    assert len(warnings(*launchers)) == 1


def test_a_probe_that_saw_no_step_is_reported(box):
    launcher = box.run(f"{RUN} record.py")
    launcher.says(f"{NO_STEPS}.*rankrun.progress")
    assert len(warnings(launcher)) == 1


@pytest.mark.parametrize("command", [
    f"{RUN} --no-python sh -c 'sleep 1' python",
    f"{RUN} --no-python sh -c \"python3 -I -c '{BRIEF}'; rankctl progress\"",
    f"{RUN} --no-probe progress.py",
    f"{RUN} --shards 2 --no-python python3 -I -c pass",
    "rankrun --no-python python3 -I -c pass"])
def test_other_workers_get_no_warning(box, command):
    box.write("progress.py", "import rankrun\nrankrun.progress()\n")
    assert warnings(box.run(command)) == []


def test_a_failure_before_the_first_step_gets_no_warning(box):
    assert warnings(box.run(f"{RUN} puppet.py fail:boom", code=1)) == []
