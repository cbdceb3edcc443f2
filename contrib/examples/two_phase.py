"""Trains a network with DDP, then XGBoost on each rank's embeddings.

    rankrun --xgboost --nproc-per-node 4 two_phase.py
"""

import argparse
import os
from typing import Tuple

import torch
import torch.distributed as dist
import xgboost
from torch.nn.parallel import DistributedDataParallel

from train import join_process_group

ROWS, FEATURES, EMBEDDING = 512, 8, 16


def load_rows(rank: int, device: torch.device) -> Tuple[torch.Tensor, torch.Tensor]:
    """Stands for this rank's share of the data."""
    inputs = torch.randn(ROWS, FEATURES, generator=torch.Generator().manual_seed(rank))
    labels = (inputs[:, 0] * inputs[:, 1] > 0).float()
    return inputs.to(device), labels.to(device)


def train_encoder(inputs: torch.Tensor, labels: torch.Tensor, steps: int) -> torch.nn.Module:
    encoder = torch.nn.Sequential(torch.nn.Linear(FEATURES, EMBEDDING), torch.nn.ReLU())
    network = torch.nn.Sequential(encoder, torch.nn.Linear(EMBEDDING, 1))
    parallel = DistributedDataParallel(network.to(inputs.device))
    optimizer = torch.optim.Adam(parallel.parameters(), lr=0.05)
    for _ in range(steps):
        optimizer.zero_grad()
        logits = parallel(inputs).squeeze(1)
        torch.nn.functional.binary_cross_entropy_with_logits(logits, labels).backward()
        optimizer.step()
    return encoder


def train_booster(embeddings: torch.Tensor, labels: torch.Tensor, trees: int) -> xgboost.Booster:
    # rankrun supplies the tracker. The matrix too must be made inside the context.
    with xgboost.collective.CommunicatorContext():
        rows = xgboost.QuantileDMatrix(embeddings.cpu().numpy(), labels.cpu().numpy())
        return xgboost.train(
            {"objective": "binary:logistic", "max_depth": 3}, rows, trees, evals=[(rows, "train")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--trees", type=int, default=5)
    arguments = parser.parse_args()

    rank = int(os.environ["RANK"])
    inputs, labels = load_rows(rank, join_process_group())
    encoder = train_encoder(inputs, labels, arguments.steps)
    dist.barrier()
    dist.destroy_process_group()

    with torch.no_grad():
        booster = train_booster(encoder(inputs), labels, arguments.trees)
    if rank == 0:
        torch.save(encoder.state_dict(), "encoder.pt")
        booster.save_model("booster.json")
        print(f"world size {os.environ['WORLD_SIZE']}: saved encoder.pt and booster.json")


if __name__ == "__main__":
    main()
