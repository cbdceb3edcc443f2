"""What the tests of hangs and stragglers share."""

import json
import subprocess

from .pytorch import TORCH_TIMEOUT_SECS
from .waiting import wait_until

WARM = "--preload torch,torch._dynamo"
# These are the styles of workers/ddp.py.
STYLES = ["plain", "batchnorm", "logging", "accumulation", "two_optimizers", "fsdp"]
HANGS = {
    "loader": r"is in load_batch, ddp.py:\d+ \[",
    "loader_child": r"is in train_step, ddp.py:\d+; its loader is in load_batch, ddp.py:\d+ \[",
    "lock": r"is in decode_in_c, ddp.py:\d+, with the interpreter lock held \[",
    "stop": "is stopped",
}
SHELL_WORKER = """#!/bin/sh
for step in 1 2 3 4 5; do
    [ "$RANK$step$TORCHELASTIC_RESTART_COUNT" = "$1"30 ] && exec sleep 900
    rankctl progress
    $2
done
"""


def shell_worker(box, hangs, between="true"):
    """A command whose given rank hangs at the third step of the first attempt."""
    box.write("steps.sh", SHELL_WORKER)
    return f"--no-python ./steps.sh {hangs} '{between}'"


def start_and_hold(box, arguments):
    """For scripts that print a line of JSON, and then wait for input."""
    launcher = box.start(f"rankrun {arguments}", stdin=subprocess.PIPE)
    return launcher, json.loads(launcher.prints("^{.*}\n", timeout=TORCH_TIMEOUT_SECS)[0])


def release(launcher):
    launcher.popen.communicate(b"\n")
    return launcher.exits(0)


def wake(box, name):
    """Ends the poll of this name in workers/c_poll.py."""
    (box / name).write_text("x")


def status_when(box, condition, flags=""):
    __tracebackhide__ = True

    def look():
        answer = box.start(f"rankctl status --json {flags}")
        status = json.loads(answer.out) if answer.wait() == 0 else None
        box.drop_transcript(answer)
        return status and condition(status) and status

    return wait_until(look, "the run's status to change")


def ranks_of(status):
    return [rank for member in status["members"] for rank in member["ranks"]]


def assert_no_alarm(launcher):
    assert len(launcher.messages) == 1, launcher.err
