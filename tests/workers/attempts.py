"""Prints a line on each stream, takes some steps, and then ends as its argument says.

There is one argument for each attempt: ok, or RANK:raise, RANK:hang or RANK:pause.
"""

import os
import sys
import time

import rankrun

STEPS = 12
rank, attempt = int(os.environ["RANK"]), int(os.environ["TORCHELASTIC_RESTART_COUNT"])
who, _, fault = sys.argv[1 + attempt].partition(":")
sys.stdout.write(f"out of rank {rank} in attempt {attempt}\n")
sys.stderr.write(f"err of rank {rank} in attempt {attempt}\n")
for step in range(STEPS):
    rankrun.barrier()
    time.sleep(0.1)
    rankrun.progress()
    if who == str(rank) and fault == "pause" and step == STEPS // 2:
        time.sleep(3)
if who == str(rank) and fault == "raise":
    raise ValueError(os.environ.get("MESSAGE", "batch is empty"))
if who == str(rank) and fault == "hang":
    time.sleep(900)
rankrun.barrier()
