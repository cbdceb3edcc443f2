"""Takes optimizer steps. "join" joins a process group first, and "wait" never ends."""

import signal
import sys

import torch

if "join" in sys.argv:
    torch.distributed.init_process_group("gloo")
weight = torch.nn.Parameter(torch.ones(1))
weight.sum().backward()
torch.optim.SGD([weight], lr=0.1).step()
while "wait" in sys.argv:
    signal.pause()
