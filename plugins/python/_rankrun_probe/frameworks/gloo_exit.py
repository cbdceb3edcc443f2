"""Keep gloo from aborting a worker whose script has ended well.

A thread of gloo frees a collective's tensors after the collective has returned, and needs the GIL
for that. Before 3.13.8, Python ends any thread that asks for the GIL once the interpreter has begun
to shut down, and C++ then aborts with "terminate called without an active exception". So we let
those threads finish first.
"""
import os
import time

from .. import clocks
from ..process_usage import read_proc_file

MAX_WAIT_SECS = 2
PAUSE_SECS = 0.001


def read_thread_states() -> "list[tuple[bool, bytes]]":
    """For each of gloo's threads, return whether it sleeps, and its counts of context switches."""
    states = []
    for thread in sorted(os.listdir("/proc/self/task")):
        status = read_proc_file(f"/proc/self/task/{thread}/status")
        if status.startswith(b"Name:\tpt_gloo_runloop"):
            states.append((b"\nState:\tS" in status,
                           status.partition(b"\nvoluntary_ctxt_switches:")[2]))
    return states


def wait_for_threads() -> None:
    """Wait until all of gloo's threads have slept through one whole pause.

    It is not enough that a thread is asleep, because it may be waiting for the GIL. Our pause
    releases the GIL and wakes such a thread, which then shows more context switches than before.
    """
    try:
        deadline = clocks.now() + MAX_WAIT_SECS
        states = read_thread_states()
        while states and clocks.now() < deadline:
            time.sleep(PAUSE_SECS)
            earlier, states = states, read_thread_states()
            if states == earlier and all(sleeps for sleeps, _ in states):
                return
    except OSError:  # There is no /proc.
        pass
