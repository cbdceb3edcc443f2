"""Takes steps, and stops at breakpoint() in the ranks that its arguments name."""

import os
import sys

import rankrun

rank = int(os.environ["RANK"])
loss = 0.25 + rank
for step in range(3):
    rankrun.progress()
    if str(rank) in sys.argv[1:] and (step == 1 or "always" in sys.argv):
        breakpoint()
    rankrun.barrier()
sys.stdout.write(f"rank {rank} ends with loss {loss}\n")
