"""A Hydra application. With "+train=true", each job forms a process group of its own."""

import os
import time

import hydra
from hydra.core.hydra_config import HydraConfig

import outcome


@hydra.main(version_base=None)
def main(config):
    total = None
    if config.get("train"):
        import torch
        torch.distributed.init_process_group("gloo")
        summed = torch.tensor([config.number])
        torch.distributed.all_reduce(summed)
        torch.distributed.destroy_process_group()
        total = summed.item()
    outcome.record("hydra", folder=os.path.relpath(HydraConfig.get().runtime.output_dir),
                   total=total)


# The folder is named for the second, so each rank must start in another one.
time.sleep(1.1 * outcome.RANK)
main()
outcome.lose_a_node_once()
