"""The files and connections that the imports have made, which all workers would share."""
import contextlib
import ctypes
import fcntl
import os
import re
import shutil
import stat
import sys
import tempfile
from typing import Any, Iterator

from .watcher import Hazard, Importers, Watcher, replaced, running_module

libc = ctypes.CDLL(None)
# These are open once CUDA or ROCm has started. Merely counting GPUs does not open them.
DRIVER_DEVICES = {"/dev/nvidia-uvm", "/dev/kfd"}
# Some releases of PyTorch make a temporary folder, but only RemoteModule uses it.
MAKES_UNUSED_FOLDER = "torch.distributed.nn.jit.instantiator"


def open_files() -> "dict[int, str]":
    files = {}
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            files[int(number)] = os.readlink(f"/proc/self/fd/{number}")
    return files


def shared_memory() -> "set[bytes]":
    """Return the anonymous shared maps, and the semaphores that multiprocessing's locks are."""
    with open("/proc/self/maps", "rb") as maps:
        return {*re.findall(rb"^(\S+) rw-s .* /dev/(?:zero|shm/sem\.)", maps.read(), re.M)}


def is_only_read(number: int) -> bool:
    mode = os.fstat(number).st_mode
    return ((stat.S_ISREG(mode) or stat.S_ISDIR(mode))
            and fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY)


def describe_sharing(number: int, target: str) -> "str | None":
    """Return why workers cannot share the descriptor, or None if they can."""
    mode = os.fstat(number).st_mode
    if target in DRIVER_DEVICES:
        return "starts CUDA, which does not survive a fork"
    if is_only_read(number) or stat.S_ISCHR(mode):
        return None
    if target.startswith("/"):
        return f"leaves {target} open for writing"
    return "leaves a connection or a pipe open"


class Files:
    """Create this before the imports, so that it can tell which files they open."""

    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self.known = open_files()
        self.openers: "dict[int, Importers]" = {}
        self.temporary: "dict[str, Importers]" = {}
        self.read_positions: "dict[int, int]" = {}
        self.mappers: "dict[bytes, Importers]" = dict.fromkeys(shared_memory(), ())
        watcher.samplers += [self.note_open_files, self.note_shared_memory]

    def note_shared_memory(self) -> None:
        """Reading the maps is slow, so we blame a whole step. The next try narrows that down."""
        if len(self.watcher.importers) == 1:
            for address in shared_memory():
                self.mappers.setdefault(address, self.watcher.importers)

    def note_open_files(self) -> None:
        now = open_files()
        for number, _ in now.items() - self.known.items():
            self.openers[number] = self.watcher.importers
        self.known = now

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """An audit hook would be simpler, but could not be removed, and would slow the workers."""
        make_folder, make_file = tempfile.mkdtemp, getattr(tempfile, "_mkstemp_inner")
        mkdir = os.mkdir

        def note(path: Any) -> Any:
            if self.watcher.importers and running_module() != MAKES_UNUSED_FOLDER:
                self.temporary[os.path.abspath(path)] = self.watcher.importers
            return path

        def note_folder(*args: Any, **kwargs: Any) -> Any:
            return note(make_folder(*args, **kwargs))

        def note_file(*args: Any, **kwargs: Any) -> Any:
            number, path = make_file(*args, **kwargs)
            return number, note(path)

        def note_folder_with_pid(path: Any, *args: Any, **kwargs: Any) -> None:
            mkdir(path, *args, **kwargs)
            if str(os.getpid()) in re.split(r"[\W_]", os.path.basename(os.fsdecode(path))):
                note(path)

        with replaced(tempfile, "mkdtemp", note_folder):
            with replaced(tempfile, "_mkstemp_inner", note_file):
                with replaced(os, "mkdir", note_folder_with_pid):
                    yield

    def remove_temporary(self) -> None:
        for path in self.temporary:
            shutil.rmtree(path, ignore_errors=True)
            with contextlib.suppress(OSError):
                os.unlink(path)

    def note_imports(self) -> None:
        hazards = self.watcher.hazards
        hazards += [Hazard(importers, "makes a temporary file or folder")
                    for path, importers in self.temporary.items() if os.path.exists(path)]
        hazards += [Hazard(self.mappers[address], "makes shared memory or a lock between processes")
                    for address in shared_memory() if self.mappers.get(address)]
        for number, target in open_files().items():
            if number not in self.openers:
                continue
            deed = describe_sharing(number, target)
            if deed:
                hazards.append(Hazard(self.openers[number], deed))
            elif is_only_read(number):
                self.read_positions[number] = os.lseek(number, 0, os.SEEK_CUR)
        # Flush now, or each worker would write the buffered data again.
        for file in sys.stdout, sys.stderr:
            with contextlib.suppress(Exception):
                file.flush()
        libc.fflush(None)

    def reopen(self) -> None:
        """Give this worker its own position in each file, or each would read only a part of it."""
        for number, position in self.read_positions.items():
            # A module's own handler for forks may have closed it.
            with contextlib.suppress(OSError):
                own = os.open(f"/proc/self/fd/{number}", fcntl.fcntl(number, fcntl.F_GETFL))
                os.lseek(own, position, os.SEEK_SET)
                os.dup2(own, number, os.get_inheritable(number))
                os.close(own)
