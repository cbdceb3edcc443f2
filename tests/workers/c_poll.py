"""A wait in C that, unlike Python's own, does not go on after a signal."""

import ctypes
import os
import select
import struct


def until_woken(name, library=ctypes.CDLL):
    """Waits for a write to the named pipe. With PyDLL it holds the interpreter lock."""
    os.mkfifo(name)
    request = ctypes.create_string_buffer(
        struct.pack("ihh", os.open(name, os.O_RDWR), select.POLLIN, 0))
    print(name, flush=True)
    print("woken" if library(None).poll(request, 1, -1) == 1 else "interrupted", flush=True)
