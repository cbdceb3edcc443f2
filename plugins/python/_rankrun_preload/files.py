"""The files that the imports have left open, which all workers inherit."""
import contextlib
import ctypes
import fcntl
import io
import os
import stat
import sys

from .heap import instances
from .request import CannotPreload

libc = ctypes.CDLL(None)
BUFFERED = io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom


def open_files() -> "dict[int, str]":
    files = {}
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            files[int(number)] = os.readlink(f"/proc/self/fd/{number}")
    return files


def check_temporary_files() -> None:
    """Refuse temporary files: workers would share them, and the first to exit removes them."""
    tempfile = sys.modules.get("tempfile")
    # The search is slow, so skip it while _name_sequence shows that none has been made.
    if not tempfile or getattr(tempfile, "_name_sequence", True) is None:
        return
    # Some releases of PyTorch make a temporary folder, but only RemoteModule uses it.
    torchs = getattr(sys.modules.get("torch.distributed.nn.jit.instantiator"), "_TEMP_DIR", None)
    kept = [found
            for found in instances(tempfile.TemporaryDirectory, tempfile._TemporaryFileWrapper)
            if found is not torchs and os.path.exists(found.name)]
    for found in kept:
        found.__exit__(None, None, None)
    if kept:
        raise CannotPreload("a module has made a temporary file or folder, which each worker needs "
                            "for itself")


class Files:
    """Create this before the imports, so that it can tell which files they open."""

    def __init__(self) -> None:
        self.earlier = {*open_files()}
        self.any_writable = False
        self.read_positions: "dict[int, int]" = {}

    def note_imports(self) -> None:
        check_temporary_files()
        opened = {*open_files()} - self.earlier
        for number in opened:
            with contextlib.suppress(OSError):
                self.note(number)
        # Flush now, or each worker would write the buffered data again.
        for file in [sys.stdout, sys.stderr, *(instances(*BUFFERED) if opened else [])]:
            with contextlib.suppress(Exception):
                file.flush()
        libc.fflush(None)

    def note(self, number: int) -> None:
        if not stat.S_ISREG(os.fstat(number).st_mode):
            return
        if fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            self.read_positions[number] = os.lseek(number, 0, os.SEEK_CUR)
        else:
            self.any_writable = True

    def reopen(self) -> None:
        """Give this worker its own position in each file, or each would read only a part of it."""
        for number, position in self.read_positions.items():
            # A module's own handler for forks may have closed it.
            with contextlib.suppress(OSError):
                own = os.open(f"/proc/self/fd/{number}", fcntl.fcntl(number, fcntl.F_GETFL))
                os.lseek(own, position, os.SEEK_SET)
                os.dup2(own, number, os.get_inheritable(number))
                os.close(own)
