"""Keep gloo from aborting a worker whose script has ended well.

A thread of gloo frees a collective's tensors after the collective has returned, and needs the GIL
for that. Before 3.13.8, Python ends any thread that asks for the GIL once the interpreter has begun
to shut down, and C++ then aborts with "terminate called without an active exception". So we let
those threads finish first.
"""
import io
import os
import time

from .. import clocks

MAX_WAIT_SECS = 2
PAUSE_SECS = 0.001


def read_thread_states() -> "list[tuple[bool, bytes]]":
    """For each of gloo's threads, whether it sleeps, and how often it has gone to sleep."""
    states = []
    for thread in sorted(os.listdir("/proc/self/task")):
        try:
            # We avoid the built-in open(), since scripts mock it.
            with io.FileIO(f"/proc/self/task/{thread}/status") as file:
                status = file.readall()
        except OSError:  # The thread has ended.
            continue
        if status.startswith(b"Name:\tpt_gloo_runloop"):
            states.append((b"\nState:\tS" in status,
                           status.partition(b"\nvoluntary_ctxt_switches:")[2]))
    return states


def wait_for_threads() -> None:
    """A thread that waits for the GIL sleeps too, but our pause wakes it, and its count rises."""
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
