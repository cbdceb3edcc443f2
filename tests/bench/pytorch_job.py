"""Trains with DDP from a checkpoint. In each attempt but the last, a rank fails."""

import os

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import step_notes

STEPS = 5
FEATURES = 64
CHECKPOINT = f"{os.environ['TORCHELASTIC_RUN_ID']}.pt"


def train():
    model = torch.nn.Linear(FEATURES, 1)
    optimizer = torch.optim.AdamW(model.parameters())
    if step_notes.ATTEMPT > 0:
        weights, moments = torch.load(CHECKPOINT)
        model.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    parallel = DistributedDataParallel(model)
    for step in range(STEPS):
        optimizer.zero_grad()
        parallel(torch.randn(32, FEATURES)).square().mean().backward()
        optimizer.step()
        if step == 0:
            step_notes.note_first_step()
    if dist.get_rank() == 0:
        torch.save((model.state_dict(), optimizer.state_dict()), CHECKPOINT)
    dist.barrier()
    step_notes.fail_unless_last_attempt()
    dist.barrier()


dist.init_process_group("gloo")
train()
dist.destroy_process_group()
