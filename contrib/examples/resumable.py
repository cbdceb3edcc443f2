"""DistributedDataParallel training that may be stopped or killed at any moment.

    rankrun --nproc-per-node 2 --max-restarts 10 resumable.py
    srun rankrun --checkpoint-signal USR1@5m --requeue resumable.py

With the same number of ranks, it ends with the weights of an undisturbed run.
"""

import argparse
import os
import signal
import threading
from pathlib import Path
from typing import Callable

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

FEATURES = 8
BATCH_SIZE = 32


class Training:
    """All the state that a checkpoint needs."""

    def __init__(self, device: torch.device) -> None:
        torch.manual_seed(0)
        self.device = device
        self.model = DistributedDataParallel(torch.nn.Linear(FEATURES, 1).to(device))
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.001, momentum=0.9)
        self.step = 0

    def advance(self) -> None:
        # The batch depends only on step and rank, so a repeated step sees it again.
        torch.manual_seed(self.step * dist.get_world_size() + dist.get_rank())
        inputs = torch.randn(BATCH_SIZE, FEATURES, device=self.device)
        targets = inputs.sum(dim=1, keepdim=True) + torch.randn_like(inputs[:, :1])
        self.optimizer.zero_grad()
        torch.nn.functional.mse_loss(self.model(inputs), targets).backward()
        self.optimizer.step()
        self.step += 1

    def save(self, path: Path) -> None:
        """A kill in the middle leaves the last checkpoint whole."""
        partial = path.with_name(path.name + ".partial")
        with open(partial, "wb") as file:
            torch.save({"model": self.model.module.state_dict(),
                        "optimizer": self.optimizer.state_dict(), "step": self.step}, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)

    def load(self, path: Path) -> None:
        checkpoint = torch.load(path, map_location=self.device)
        self.model.module.load_state_dict(checkpoint["model"])
        self.optimizer.load_state_dict(checkpoint["optimizer"])
        self.step = checkpoint["step"]


def join_process_group() -> torch.device:
    if not torch.cuda.is_available():
        dist.init_process_group("gloo")
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl")
    return device


def on_any_rank(condition: bool, device: torch.device) -> bool:
    votes = torch.tensor(int(condition), device=device)
    dist.all_reduce(votes)
    return bool(votes)


def say(line: str) -> None:
    """Print with one write, so that a kill cannot separate a line from its newline."""
    print(f"{line}\n", end="", flush=True)


def main(before_step: Callable[[int], None] = lambda step: None, steps: int = 1000) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=Path, default="checkpoint.pt",
                        help="a file that every node can read")
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--save-every", type=int, default=100, metavar="STEPS")
    arguments = parser.parse_args()

    warned = threading.Event()
    signal.signal(signal.SIGUSR1, lambda *_: warned.set())
    training = Training(join_process_group())
    if arguments.checkpoint.exists():
        training.load(arguments.checkpoint)
    if dist.get_rank() == 0:
        say(f"starting at step {training.step}")

    stopping = training.step >= arguments.steps
    while not stopping:
        before_step(training.step)
        training.advance()
        # The signal reaches the ranks at different steps, but all must stop at one.
        stopping = on_any_rank(warned.is_set() or training.step == arguments.steps,
                               training.device)
        if dist.get_rank() == 0 and (stopping or training.step % arguments.save_every == 0):
            training.save(arguments.checkpoint)
            say(f"saved step {training.step}")
    # PyTorch 1.13 can deadlock if the model outlives its process group.
    del training
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
