"""Runs the function that its argument names, on this rank's GPU and with NCCL."""

import datetime
import json
import os
import sys
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from record import record

# A kernel that spins for this many cycles takes about 20 ms at 2 GHz.
STEP_CYCLES = 40_000_000

device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group(
    "nccl", timeout=datetime.timedelta(seconds=int(os.environ.get("NCCL_WAIT_SECONDS", 600))))
rank = dist.get_rank()


def print_json(**facts):
    os.write(1, f"{json.dumps(facts)}\n".encode())


def describe():
    record()
    total = torch.tensor([rank + 1], device=device)
    dist.all_reduce(total)
    print_json(rank=rank, total=total.item(), visible=torch.cuda.device_count(),
               uuid=f"GPU-{torch.cuda.get_device_properties(device).uuid}",
               cpus=sorted(os.sched_getaffinity(0)))


def train(steps, cycles=STEP_CYCLES, load_batch=lambda step: None):
    """Returns the median seconds of a step. The host waits only at every tenth step."""
    model = DistributedDataParallel(torch.nn.Linear(8, 8).to(device))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    times = []
    for step in range(steps):
        load_batch(step)
        optimizer.zero_grad()
        torch.cuda._sleep(cycles)
        loss = model(torch.ones(8, device=device)).square().mean()
        loss.backward()
        optimizer.step()
        if step % 10 == 9:
            loss.item()
            times.append(time.monotonic())
    gaps = sorted(end - start for start, end in zip(times, times[1:]))
    return gaps[len(gaps) // 2] / 10


def train_and_wait_for_input():
    print_json(step_seconds=train(100))
    input()


def train_evenly():
    train(200)


def train_slowly_on_rank_1():
    train(200, STEP_CYCLES * (3 if rank == 1 else 1))


def feed_gpu():
    train(20)
    end = time.monotonic() + 15
    while time.monotonic() < end:
        torch.cuda._sleep(10 * STEP_CYCLES)
        torch.cuda.synchronize()


def wait_for_long_kernel():
    train(20)
    torch.cuda._sleep(3000 * STEP_CYCLES)
    torch.ones(1, device=device).item()


def hang_on_rank_1():
    def load_batch(step):
        if rank == 1 and step == 15:
            time.sleep(900)

    train(40, load_batch=load_batch)


def other_operation_on_rank_1():
    train(20)
    value = torch.ones(4, device=device)
    dist.broadcast(value, 0) if rank == 1 else dist.all_reduce(value)
    value.sum().item()
    time.sleep(900)


def other_dtype_on_rank_1():
    train(20)
    dist.all_reduce(torch.ones(4, device=device, dtype=torch.int32 if rank == 1 else torch.float32))


def train_compiled():
    model = torch.compile(DistributedDataParallel(torch.nn.Linear(8, 8).to(device)))
    for _ in range(20):
        model(torch.ones(8, device=device)).sum().backward()
    value = torch.ones(1, device=device)
    dist.send(value, 1) if rank == 0 else dist.recv(value, 0)
    dist.all_gather_object([None] * dist.get_world_size(), "x" * rank)


globals()[sys.argv[1]]()
dist.destroy_process_group()
