"""Adds up the ranks over gloo. An argument makes it choose its own port."""

import os
import sys

import torch
import torch.distributed as dist

rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
style, _, port = "".join(sys.argv[1:]).partition(":")
if style == "overwrite":
    os.environ["MASTER_PORT"] = port
method = f"tcp://localhost:{port}" if style == "tcp" else "env://"
dist.init_process_group("gloo", method, rank=rank, world_size=world_size)

total = torch.tensor([rank + 1])
dist.all_reduce(total)
os.write(1, f"sum {total.item()}\n".encode())
dist.barrier()
dist.destroy_process_group()
