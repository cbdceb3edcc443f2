"""Trains through torch.compile; prints the result, what dynamo did for it, and
what a script can find out about the things that the probe replaces."""

import json

import replaced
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


def sum_and_shift(values):
    total = values + 1
    work = dist.all_reduce(total, async_op=True)
    values = values * 2
    work.wait()
    return values + total


def load_and_scale(loader):
    return next(iter(loader)) * 2


def loss_in_one_graph(batch):
    loss = net(batch).sum()
    dist.all_reduce(loss.detach().clone())
    return loss


def call_compiled_parts():
    torch.compile(sum_and_shift, backend=backend)(torch.ones(2))
    torch.compile(load_and_scale, backend=backend)(torch.utils.data.DataLoader([1, 2]))
    torch.compile(loss_in_one_graph, backend=backend, fullgraph=True)(torch.ones(4, 8))


# The probe wraps methods at the first step. That must recompile nothing.
call_compiled_parts()
cpp_methods = dist.Work.wait, dist._broadcast_coalesced
for step, module in [(train_step, torch.compile(model, backend=backend)),
                     (torch.compile(train_step, backend=backend), model)]:
    for _ in range(20):
        step(module, torch.randn(4, 8))
call_compiled_parts()
torch._dynamo.reset_code(sum_and_shift.__code__)
torch._dynamo.reset_code(load_and_scale.__code__)
call_compiled_parts()
torch.save(net, "whole_model.pt")
print(json.dumps({"weights": net[0].weight.tolist(), "graphs": graphs, **replaced.facts(),
                  "same": cpp_methods == (dist.Work.wait, dist._broadcast_coalesced),
                  "breaks": sum(counters["graph_break"].values())}), flush=True)
del model, step, module
input()
dist.destroy_process_group()
