"""What a benchmark's job prints: when it has made its first step, and when a rank fails."""

import os
import time

RANK = int(os.environ["RANK"])
ATTEMPT = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
WILL_FAIL = ATTEMPT < int(os.environ["TORCHELASTIC_MAX_RESTARTS"])


def note(event):
    os.write(1, f"\n{event} {time.monotonic()}\n".encode())


def note_first_step():
    if RANK == 0:
        note("stepped")


def fail_unless_last_attempt():
    if RANK == 1 and WILL_FAIL:
        note("failed")
        raise RuntimeError("as planned")
