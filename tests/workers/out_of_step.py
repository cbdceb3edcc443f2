"""out_of_step.py FAULT: rank 2 leaves the others at step 5, in the way that is named.

With a second argument, a collective times out after that many seconds.
"""

import ctypes
import datetime
import sys
import time

import torch
import torch.distributed as dist

fault = sys.argv[1]
dist.init_process_group("gloo")
rank = dist.get_rank()
pair = dist.new_group([2, 3])
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def add_up(value):
    dist.all_reduce(value)  # helper


def is_odd(name):
    return fault == name and rank == 2 and step == 5


for step in range(10):
    if step == 5 and sys.argv[2:]:
        dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=float(sys.argv[2])))
    if is_odd("extra"):
        dist.barrier()  # extra
    if is_odd("extra_alike"):
        dist.all_reduce(torch.ones(9))  # alike
    if is_odd("group_in_backward"):
        dist.all_reduce(torch.ones(4), group=pair)  # pair
    model(torch.ones(8)).sum().backward()  # backward
    optimizer.step()
    if is_odd("operation"):
        dist.broadcast(torch.ones(4), 0)  # operation
    elif is_odd("shape"):
        dist.all_reduce(torch.ones(20, 20))  # shape
    elif is_odd("dtype"):
        add_up(torch.ones(4, dtype=torch.int32))  # dtype
    elif is_odd("order"):
        dist.broadcast(torch.ones(2), 0)  # order
        add_up(torch.ones(4))
        continue
    elif is_odd("group"):
        dist.all_reduce(torch.ones(4), group=pair)  # group
    elif is_odd("leave"):
        break
    elif is_odd("sleep"):
        time.sleep(900)  # sleep
    elif is_odd("sleep_with_lock"):
        ctypes.PyDLL(None).sleep(900)
    elif not is_odd("missing"):
        add_up(torch.ones(4))  # usual
    dist.broadcast(torch.ones(2), 1 if is_odd("root") else 0)  # root
del model
dist.destroy_process_group()
