"""How a forked worker ends.

Taking PyTorch apart costs each worker half a second and saves nothing, so it is
left to the kernel. After a failure the job is waiting, so the same then goes for
all installed modules and C libraries.
"""
import atexit
import contextlib
import ctypes
import gc
import io
import os
import stat
import sys

libc = ctypes.CDLL(None)
BUFFERED = io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom


def is_installed(module: object) -> bool:
    # Not getattr, which makes lazy modules load.
    try:
        return "-packages/" in object.__getattribute__(module, "__file__")
    except (AttributeError, TypeError):
        return False


def flush_files() -> None:
    """A frozen class that refers to the script keeps its files open for ever."""
    for found in gc.get_objects():
        if type(found) in BUFFERED:
            with contextlib.suppress(OSError, ValueError):
                # Anything else could block.
                if stat.S_ISREG(os.fstat(found.fileno()).st_mode):
                    found.flush()


def installed_modules() -> "list[str]":
    return [name for name, module in sys.modules.items() if is_installed(module)]


def skip_earlier_c_handlers() -> None:
    """exit() calls the last to be registered first."""
    # A tool in LD_PRELOAD may write its results at exit.
    if hasattr(libc, "on_exit") and not os.environ.get("LD_PRELOAD"):
        libc.on_exit(libc._exit, None)
        libc["__cxa_atexit"](libc.fflush, None, None)


def has_process_group() -> bool:
    c10d = sys.modules.get("torch.distributed.distributed_c10d")
    return bool(c10d and c10d.is_initialized())


class Ending:
    """Make it before the imports, so that it runs after their handlers."""

    def __init__(self) -> None:
        self.torchs: "list[str]" = []
        self.installed: "list[str]" = []
        atexit.register(self.run)

    def note_torch(self) -> None:
        """Call when PyTorch has been imported, and nothing else."""
        self.torchs = installed_modules()
        skip_earlier_c_handlers()

    def note_modules(self) -> None:
        self.installed = installed_modules()

    def run(self) -> None:
        flush_files()
        if hasattr(sys, "last_value"):
            skipped = self.installed
            skip_earlier_c_handlers()
        else:
            # Its threads must not outlive the libraries that were loaded later.
            skipped = [] if has_process_group() else self.torchs
        for name in skipped:
            sys.modules.pop(name, None)
