"""Follows the puppets of a run that restarts, from one attempt to the next."""

from .waiting import TIMEOUT_SECS, wait_until
from .workers import assert_world


def number_of(worker):
    return int(worker["TORCHELASTIC_RESTART_COUNT"])


def wait_for_attempt(box, number, timeout=TIMEOUT_SECS):
    __tracebackhide__ = True

    def started():
        workers = [worker for worker in box.workers() if number_of(worker) == number]
        return workers and len(workers) == int(workers[0]["WORLD_SIZE"]) and workers

    return wait_until(started, f"attempt {number}", timeout)


def next_attempt(box, hosts, after=None, each=1, timeout=TIMEOUT_SECS):
    """Waits for the attempt that follows the given workers' own, with hosts[i] as node i."""
    __tracebackhide__ = True
    workers = wait_for_attempt(box, number_of(after[0]) + 1 if after else 0, timeout)
    assert_world(workers, *[each] * len(hosts), hosts=hosts)
    return workers


# Each worker holds a shared lock on its attempt's file, and tries the last one's.
OVERLAP_CHECKER = """#!/bin/sh
exec 9>>"lock$TORCHELASTIC_RESTART_COUNT"
flock --shared 9
flock turn flock --nonblock "lock$((TORCHELASTIC_RESTART_COUNT - 1))" true || touch overlap-seen
exec python3 puppet.py "$@"
"""


def overlap_checker(box):
    """A puppet's command that leaves the file overlap-seen if attempts overlap."""
    box.write("overlap_checker.sh", OVERLAP_CHECKER)
    return "--no-python ./overlap_checker.sh"
