"""Waiting for an event under a timeout."""

import time

# Generous, because it only runs out in a failing test. Workers that must be
# stopped live far longer than this.
TIMEOUT_SECS = 40
BUILD_TIMEOUT_SECS = 900
POLL_SECS = 0.02


def wait_until(condition, what, timeout=TIMEOUT_SECS, poll=POLL_SECS):
    """Returns the first true value of condition()."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(poll)
    return value


def let_time_pass(seconds):
    """Sleeps. Use this only where the passing of time is itself what the test does to a job."""
    time.sleep(seconds)
