"""Trains as if on a GPU that runs a step behind; prints what CUDA was asked."""

import collections
import json

import torch
import torch.distributed as dist

calls = collections.Counter()
device = {"ms": 0.0, "done_ms": -1.0, "capturing": False}


class Event:
    def __init__(self, enable_timing):
        assert enable_timing

    def note(self, name):
        calls["while capturing" if device["capturing"] else name] += 1

    def record(self, stream):
        self.note("record")
        self.ms = device["ms"]

    def query(self):
        self.note("query")
        return self.ms <= device["done_ms"]

    def elapsed_time(self, end):
        self.note("elapsed_time" if end.ms <= device["done_ms"] else "read too soon")
        return end.ms - self.ms


class OwnGroup(dist.ProcessGroup):
    pass


model = torch.nn.Linear(2, 2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
torch.cuda.is_initialized = lambda: True
torch.cuda.is_current_stream_capturing = lambda: device["capturing"]
torch.cuda.current_stream = lambda: "default"
torch.cuda.synchronize = lambda: calls.update(["synchronize"])
torch.cuda.Event = Event
for step in range(40):
    device.update(done_ms=device["ms"], ms=device["ms"] + 7, capturing=step == 25)
    model(torch.ones(2)).sum().backward()
    optimizer.step()
# On a GPU the probe wraps a group's collectives too, but must leave a subclass alone.
try:
    OwnGroup(0, 1).allreduce([torch.ones(1)])
except RuntimeError as problem:
    assert "backend" in str(problem).lower(), problem
print(json.dumps(calls), flush=True)
input()
