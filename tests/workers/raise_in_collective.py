"""The given rank raises, and exits only after its peers have failed of that."""

import atexit
import os
import signal
import sys

import torch
import torch.distributed as dist

LINGER_SECS = 2


def break_connections_and_linger():
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    dist.destroy_process_group()
    signal.sigtimedwait({signal.SIGTERM}, LINGER_SECS)
    os._exit(1)


dist.init_process_group("gloo")
dist.barrier()
if dist.get_rank() == int(sys.argv[1]):
    atexit.register(break_connections_and_linger)
    raise ValueError("batch is empty")
dist.all_reduce(torch.ones(1))
