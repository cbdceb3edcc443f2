"""Training that knows nothing of rankrun, in several styles and with faults."""

import argparse
import contextlib
import ctypes
import os
import signal
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

STYLES = ["plain", "batchnorm", "logging", "accumulation", "two_optimizers", "fsdp"]
WIDTH, BATCH, LOAD_SECS = 128, 400, 0.005

parser = argparse.ArgumentParser()
parser.add_argument("--style", choices=STYLES, default="plain")
parser.add_argument("--steps", type=int, default=200)
parser.add_argument("--slow", default="", help="ranks whose own work is --factor times more")
parser.add_argument("--factor", type=float, default=1.3)
parser.add_argument("--chores", action="store_true", help="rank 0 saves and evaluates")
parser.add_argument("--hang", choices=["loader", "loader_child", "lock", "stop"])
parser.add_argument("--hang-rank", type=int, default=1)
args = parser.parse_args()

dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(0)
factor = args.factor if str(rank) in args.slow.split(",") else 1
cpu_secs = []


def load_batch(index):
    while index == 5 and rank == args.hang_rank and "loader" in str(args.hang):
        time.sleep(1000)
    cpu_secs.append(time.thread_time())
    # A rank's own work is this sleep, and all that it has computed since the last one.
    time.sleep(LOAD_SECS * factor + (factor - 1) * (cpu_secs[-1] - cpu_secs[-2:][0]))
    return torch.randn(BATCH, WIDTH)


def decode_in_c():
    while True:
        ctypes.PyDLL(None).sleep(1000)


class Batches(torch.utils.data.IterableDataset):
    def __iter__(self):
        return map(load_batch, range(10**9))


def make_model():
    norm = nn.BatchNorm1d(WIDTH) if args.style == "batchnorm" else nn.Identity()
    model = nn.Sequential(nn.Linear(WIDTH, WIDTH), norm, nn.ReLU(), nn.Linear(WIDTH, WIDTH))
    if args.style != "fsdp":
        return DistributedDataParallel(model)
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    for part in model[0], model[3], model:
        fully_shard(part, mesh=mesh)
    return model


def train_step(model, optimizer, batches):
    optimizer.zero_grad()
    parts = 3 if args.style == "accumulation" else 1
    for part in range(parts):
        # The first part skips the all_reduce, and the second does not.
        with model.no_sync() if part < parts - 2 else contextlib.nullcontext():
            loss = model(next(batches)).square().mean()
            loss.backward()
    if args.style == "logging":
        dist.all_reduce(loss.detach())
    optimizer.step()


def do_chores(step, spare_model):
    if rank == 0 and step % 25 == 0:
        torch.save(spare_model.state_dict(), "checkpoint.pt")
        time.sleep(0.1)
    if rank == 0 and step % 10 == 0:
        with torch.no_grad():
            for index in range(5):
                spare_model(load_batch(index))


def main():
    models = [make_model() for _ in range(2 if args.style == "two_optimizers" else 1)]
    optimizers = [torch.optim.SGD(model.parameters(), lr=0.01) for model in models]
    spare_model = nn.Linear(WIDTH, WIDTH)
    batches = iter(torch.utils.data.DataLoader(
        Batches(), batch_size=None, num_workers=int(args.hang == "loader_child")))
    for step in range(args.steps):
        if step == 5 and rank == args.hang_rank and args.hang == "lock":
            decode_in_c()
        if step == 5 and rank == args.hang_rank and args.hang == "stop":
            os.kill(os.getpid(), signal.SIGSTOP)
        for model, optimizer in zip(models, optimizers):
            train_step(model, optimizer, batches)
        if args.chores:
            do_chores(step, spare_model)


main()
dist.barrier()
dist.destroy_process_group()
