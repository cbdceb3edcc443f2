"""The training of resumable.py, with a fault on request, for the manual's tutorial.

    rankrun --nproc-per-node 2 tutorial.py [crash | hang] [FLAGS OF resumable.py]

The fault strikes the last rank at step 150, and only in the first attempt.
"""

import os
import sys
import time

import resumable

FAULT = sys.argv.pop(1) if sys.argv[1:2] in (["crash"], ["hang"]) else None
IS_LAST_RANK = int(os.environ["RANK"]) == int(os.environ["WORLD_SIZE"]) - 1
IS_FIRST_ATTEMPT = os.environ["TORCHELASTIC_RESTART_COUNT"] == "0"


def load_batch(step: int) -> None:
    time.sleep(0.01)
    if step == 150 and IS_LAST_RANK and IS_FIRST_ATTEMPT:
        if FAULT == "crash":
            raise ValueError("batch is empty")
        if FAULT == "hang":
            time.sleep(1e6)  # as if a file server had stopped answering


if __name__ == "__main__":
    resumable.main(before_step=load_batch, steps=300)
