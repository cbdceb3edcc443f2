"""Accelerate as its manual writes it. The argument is the number of epochs."""

import os
import sys

import torch
from accelerate import Accelerator

import outcome

accelerator = Accelerator()
model = torch.nn.Linear(8, 1)
rows = torch.randn(48, 8, generator=torch.Generator().manual_seed(0))
model, optimizer, batches = accelerator.prepare(
    model, torch.optim.SGD(model.parameters(), lr=0.01), torch.utils.data.DataLoader(rows))
for epoch in range(int(sys.argv[1]) if sys.argv[1:] else 1):
    for batch in batches:
        outcome.misbehave()
        accelerator.backward(model(batch).pow(2).mean())
        optimizer.step()
        optimizer.zero_grad()
outcome.record("accelerate", world=accelerator.num_processes, index=accelerator.process_index,
               weights=outcome.weights_of(model), samples=len(batches),
               precision=accelerator.mixed_precision, variables=dict(os.environ))
outcome.lose_a_node_once()
