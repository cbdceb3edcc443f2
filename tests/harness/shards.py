"""Commands for --shards runs, and what they leave behind."""

import collections
import fcntl
import os

from .waiting import wait_until

Start = collections.namedtuple("Start", "shard rank host pid")

OWN_FILES = {".rankrun-command", ".rankrun-list", ".rankrun-locks"}

SCRIPT = """#!/bin/bash
HOSTNAME=$(</proc/sys/kernel/hostname) # sbatch exports its own
shard=$RANKRUN_SHARD out=${{RANKRUN_SHARD_OUT:-/dev/null}}
# Waits until the test opens the gate.
pass() {{ flock --shared "$1" true; }}
# Succeeds for the first copy or try of this shard.
first() {{ mkdir "first$shard" 2>/dev/null; }}
echo "$shard begun" >"$out"
echo "$shard $RANK $HOSTNAME $$" >>starts
{body}
echo "$shard whole" >>"$out"
"""


def command(box, body=""):
    """Notes its start, and writes its result half before the body and half after."""
    box.write("shard.sh", SCRIPT.format(body=body))
    return "--no-python ./shard.sh"


def starts(box, count=0):
    """The commands that have started, once there are count or more."""
    __tracebackhide__ = True

    def lines():
        return (box / "starts").read_text().splitlines() if (box / "starts").exists() else []

    wait_until(lambda: len(lines()) >= count, f"{count} starts")
    return [Start(int(shard), int(rank), host, int(pid))
            for shard, rank, host, pid in map(str.split, lines())]


def started(box):
    return sorted(start.shard for start in starts(box))


def results(box, folder="out"):
    """The indices of the results in view, each of which must be whole."""
    __tracebackhide__ = True
    names = [name for name in os.listdir(box / folder) if not name.startswith(".")]
    for name in names:
        assert (box / folder / name).read_text() == f"{name} begun\n{name} whole\n"
    return sorted(map(int, names))


def assert_complete(box, count, folder="out"):
    __tracebackhide__ = True
    assert results(box, folder) == list(range(count))
    assert {path.name for path in (box / folder).glob(".*")} <= OWN_FILES
    box.assert_no_process_left()


class Gate:
    """Holds up each command that says "pass NAME"."""

    def __init__(self, box, name="gate"):
        self._file = open(box.write(name, ""))
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def open(self):
        self._file.close()
