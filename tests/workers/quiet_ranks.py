"""A healthy job in which rank 1 twice waits in C, where no stack can be read without a signal."""

import _thread
import ctypes

import torch
import torch.distributed as dist

import c_poll


def step():
    torch.optim.SGD([torch.ones(1, requires_grad=True)], lr=0.1).step()


def hold_lock():
    c_poll.until_woken("lock", ctypes.PyDLL)


def wait_for_loader():
    list(torch.utils.data.DataLoader(
        [0], num_workers=1, collate_fn=lambda _: c_poll.until_woken("loader")))


dist.init_process_group("gloo")
# After gevent's patch this would start no thread, so the probe must not use it.
_thread.start_new_thread = None
for pause in hold_lock, wait_for_loader:
    step()
    dist.barrier()
    if dist.get_rank() == 1:
        pause()
    dist.barrier()
dist.destroy_process_group()
