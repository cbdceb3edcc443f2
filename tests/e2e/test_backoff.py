"""The wait between attempts that fail early."""

import re
import signal

FAIL = """#!/bin/sh
date +%s.%N >>starts
exit 3
"""


def announced_waits(launcher):
    return re.findall(r"waiting (\w+) before the next attempt", launcher.err)


def test_the_first_restart_is_immediate_and_the_wait_then_doubles_up_to_its_cap(box):
    box.write("fail.sh", FAIL)
    launcher = box.run("rankrun --max-restarts 4 --restart-backoff 3s --no-python ./fail.sh",
                       code=3)
    assert announced_waits(launcher) == ["1s", "2s", "3s"]
    starts = [float(line) for line in (box / "starts").read_text().split()]
    assert all(later - earlier >= wait
               for earlier, later, wait in zip(starts[1:], starts[2:], [1, 2, 3]))


def test_the_wait_can_be_turned_off(box):
    box.write("fail.sh", FAIL)
    launcher = box.run("rankrun --max-restarts 4 --restart-backoff off --no-python ./fail.sh",
                       code=3)
    assert announced_waits(launcher) == []
    assert len((box / "starts").read_text().split()) == 5


def test_an_attempt_that_made_a_step_causes_no_wait(box):
    box.write("fail.sh", "#!/bin/sh\nrankctl progress\nexit 3\n")
    launcher = box.run("rankrun --max-restarts 4 --no-python ./fail.sh", code=3)
    assert announced_waits(launcher) == []


def test_a_signal_ends_the_wait(box):
    box.write("fail.sh", FAIL)
    launcher = box.start("rankrun --max-restarts 100 --no-python ./fail.sh")
    launcher.says("waiting 2s")
    launcher.signal(signal.SIGTERM)
    launcher.exits(3)
    assert len((box / "starts").read_text().split()) == 3
