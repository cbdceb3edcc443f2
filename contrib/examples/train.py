"""Fits a small model with DistributedDataParallel. It knows nothing of rankrun."""

import argparse
import os
import re
from typing import Dict, Optional

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

FEATURES = 8
DEFAULTS = {"steps": "20", "batch_size": "32", "rate": "0.1", "output": "model.pt"}


def read_settings(path: Optional[str]) -> Dict[str, str]:
    """Picks our few `key: value` lines from the file, to need no YAML package."""
    settings = dict(DEFAULTS)
    if path:
        with open(path, encoding="utf-8") as file:
            pairs = re.findall(r"^ *(\w+): +([^\s#]+)", file.read(), re.MULTILINE)
        settings.update((key, value) for key, value in pairs if key in DEFAULTS)
    return settings


def join_process_group() -> torch.device:
    if not torch.cuda.is_available():
        dist.init_process_group("gloo")
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl")
    return device


def train(model: torch.nn.Module, device: torch.device,
          settings: Dict[str, str]) -> None:
    parallel = DistributedDataParallel(model)
    optimizer = torch.optim.SGD(parallel.parameters(), lr=float(settings["rate"]))
    for _ in range(int(settings["steps"])):
        inputs = torch.randn(int(settings["batch_size"]), FEATURES, device=device)
        targets = inputs.sum(dim=1, keepdim=True)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(parallel(inputs), targets).backward()
        optimizer.step()


def check_weights_are_equal(model: torch.nn.Module) -> None:
    mine = torch.cat([weight.detach().flatten() for weight in model.parameters()])
    everyones = [torch.empty_like(mine) for _ in range(dist.get_world_size())]
    dist.all_gather(everyones, mine)
    for rank, theirs in enumerate(everyones):
        if not torch.equal(mine, theirs):
            raise RuntimeError(f"our weights differ from those of rank {rank}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", help="a YAML file such as job.yaml")
    settings = read_settings(parser.parse_args().config)

    device = join_process_group()
    # Each rank has its own data, so only shared gradients keep the weights equal.
    torch.manual_seed(dist.get_rank())
    model = torch.nn.Linear(FEATURES, 1).to(device)
    train(model, device, settings)
    check_weights_are_equal(model)

    if dist.get_rank() == 0:
        torch.save(model.state_dict(), settings["output"])
        print(f"world size {dist.get_world_size()}: equal weights after "
              f"{settings['steps']} steps, saved to {settings['output']}")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
