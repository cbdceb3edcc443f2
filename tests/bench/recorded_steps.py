"""recorded_steps.py COLLECTIVES [read]: prints the CPU time that recording adds to a step, in µs.

Steps take turns between two groups of the same ranks, one of which has lost the probe's hook. So
a slow spell of the machine hits both alike. Each step is padded to 20 ms. With "read", a hook
that only reads the call's arguments takes the place of ours, as the least that it could do.
"""

import statistics
import sys
import time

import torch
import torch.distributed as dist
from _rankrun_probe.collectives.pre_hook import HOOK_ID

dist.init_process_group("gloo")
recorded, bare = dist.new_group(), dist.new_group()
bare.unregister_pre_hook(HOOK_ID)
tensors = [torch.ones(size + 1) for size in range(int(sys.argv[1]))]


def read_arguments(call):
    tensor = call.input_tensors[0]
    _ = call.name.value, call.root, call.async_op, tensor.dtype, tensor.shape


def step(group):
    start = time.thread_time()
    for tensor in tensors:
        dist.all_reduce(tensor, group=group)
    cost = time.thread_time() - start
    time.sleep(0.015)
    return cost


if sys.argv[2:]:
    recorded.unregister_pre_hook(HOOK_ID)
    recorded.register_pre_hook(HOOK_ID, read_arguments)
added = statistics.median(step(recorded) - step(bare) for _ in range(300))
if dist.get_rank() == 0:
    print(added * 1e6)
dist.destroy_process_group()
