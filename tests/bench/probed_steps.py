"""Prints the CPU time of a small DDP step that is padded to 20 ms, in microseconds."""

import statistics
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
net = torch.nn.Sequential(*(torch.nn.Linear(4, 4) for _ in range(4)), torch.nn.BatchNorm1d(4))
model = torch.nn.parallel.DistributedDataParallel(net)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
costs = []
for _ in range(200):
    start = time.thread_time()
    loss = model(torch.ones(2, 4)).sum()
    loss.backward()
    dist.all_reduce(loss.detach())
    optimizer.step()
    costs.append(time.thread_time() - start)
    time.sleep(0.019)
print(statistics.median(costs) * 1e6)
del model
dist.destroy_process_group()
