"""watchdog.py CASE: a thread outside Python aborts rank 0, as NCCL's watchdog does.

The cases that start with "gpu" use a backend other than gloo, and rank 0 is then in no
collective, just as NCCL's ranks wait wherever they next need a result.
"""

import ctypes
import os
import sys
import threading
import time
import traceback

import torch
import torch.distributed as dist

case = sys.argv[1]
libc = ctypes.CDLL(None)


def abort_in(function, after_seconds):
    def watch():
        while not any(frame.f_code.co_name == function for frame, _ in traceback.walk_stack(
                sys._current_frames()[threading.main_thread().ident])):
            time.sleep(0.01)
        time.sleep(after_seconds)
        libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.abort, None)

    threading.Thread(target=watch, daemon=True).start()


def load_batch():
    time.sleep(900)


def read_loss():
    time.sleep(900)  # read_loss


dist.Backend.register_backend("like_nccl", dist.ProcessGroupGloo, devices=["cpu"])
dist.init_process_group("like_nccl" if case.startswith("gpu") else "gloo")
rank, last = dist.get_rank(), dist.get_world_size() - 1
torch.optim.SGD([torch.ones(1, requires_grad=True)]).step()
dist.barrier()
if int(os.environ["TORCHELASTIC_RESTART_COUNT"]) == 0:
    if rank == 0 and case == "waiting":
        abort_in("all_reduce", 0.2)
    elif rank == 0:
        abort_in("read_loss", 0 if case == "gpu_error" else 3)
        read_loss()
    elif rank == last:
        load_batch()
dist.all_reduce(torch.ones(1))  # all_reduce
dist.destroy_process_group()
