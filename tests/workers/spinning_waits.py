"""Takes a step, and then each rank does as its argument says, waiting as CUDA does."""

import ctypes
import os
import sys
import threading
import time

import torch

libc, lock = ctypes.CDLL(None), ctypes.pointer(ctypes.c_int())
libc.pthread_spin_init(lock, 0)
libc.pthread_spin_lock(lock)


def finish_kernels():
    while True:
        time.sleep(0.3)
        libc.pthread_spin_unlock(lock)


def feed_gpu():
    threading.Thread(target=finish_kernels, daemon=True).start()
    for _ in range(20):
        libc.pthread_spin_lock(lock)


def read_loss():
    libc.pthread_spin_lock(lock)


def copy_batch():
    libc.pthread_spin_lock(lock)


def load_batch():
    time.sleep(900)


def hold_lock():
    ctypes.PyDLL(None).sleep(900)


def leave():
    os._exit(0)


def empty_loop():
    while True:
        pass


weight = torch.ones(1, requires_grad=True)
weight.sum().backward()
torch.optim.SGD([weight], lr=0.1).step()
torch.cuda.is_initialized = lambda: True
globals()[sys.argv[1 + int(os.environ["RANK"])]]()
