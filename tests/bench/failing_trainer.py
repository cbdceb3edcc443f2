"""Trains with DDP from a checkpoint. In each attempt but the last, a rank fails."""

import os
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

STEPS = 5
FEATURES = 64
CHECKPOINT = f"{os.environ['TORCHELASTIC_RUN_ID']}.pt"


def note(event):
    os.write(1, f"{event} {time.monotonic()}\n".encode())


def train(attempt):
    model = torch.nn.Linear(FEATURES, 1)
    optimizer = torch.optim.AdamW(model.parameters())
    if attempt > 0:
        weights, moments = torch.load(CHECKPOINT)
        model.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    parallel = DistributedDataParallel(model)
    for step in range(STEPS):
        optimizer.zero_grad()
        parallel(torch.randn(32, FEATURES)).square().mean().backward()
        optimizer.step()
        if step == 0 and dist.get_rank() == 0:
            note("stepped")
    if dist.get_rank() == 0:
        torch.save((model.state_dict(), optimizer.state_dict()), CHECKPOINT)
    dist.barrier()
    if dist.get_rank() == 1 and attempt < int(os.environ["TORCHELASTIC_MAX_RESTARTS"]):
        note("failed")
        raise RuntimeError("as planned")
    dist.barrier()


dist.init_process_group("gloo")
train(int(os.environ["TORCHELASTIC_RESTART_COUNT"]))
dist.destroy_process_group()
