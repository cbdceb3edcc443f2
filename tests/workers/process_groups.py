"""Forms and destroys the default group several times. The ranks take turns to be late."""

import datetime
import os
import sys
import time

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
for turn in range(int(sys.argv[1])):
    if rank == turn % 2:
        time.sleep(0.3)
    dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=30))
    total = torch.tensor([turn + 1])
    dist.all_reduce(total, group=dist.new_group())
    print(f"sum {total.item()}\n", end="")
    dist.destroy_process_group()
