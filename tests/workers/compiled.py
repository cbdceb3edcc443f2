"""Trains through torch.compile; prints the result, and what dynamo did for it."""

import json

import torch
import torch.distributed as dist
from torch._dynamo.utils import counters

dist.init_process_group("gloo")
torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout())
model = torch.nn.parallel.DistributedDataParallel(net)
optimizer = torch.optim.Adam(model.parameters())
graphs = []


def backend(graph, inputs):
    graphs.append(len(graph.graph.nodes))
    return graph


def train_step(model, batch):
    optimizer.zero_grad()
    loss = model(batch).square().mean()
    loss.backward()
    dist.all_reduce(loss.detach(), async_op=True).wait()
    optimizer.step()


for step, module in [(train_step, torch.compile(model, backend=backend)),
                     (torch.compile(train_step, backend=backend), model)]:
    for _ in range(20):
        step(module, torch.randn(4, 8))
torch.save(net, "whole_model.pt")
print(json.dumps({"weights": net[0].weight.tolist(), "graphs": graphs,
                  "breaks": sum(counters["graph_break"].values())}), flush=True)
del model, step, module
input()
dist.destroy_process_group()
