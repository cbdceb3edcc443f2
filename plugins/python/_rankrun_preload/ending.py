"""The last atexit handler of a forked worker."""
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


class Ending:
    """Make it before the imports, so that it runs after their handlers."""

    def __init__(self) -> None:
        self.installed: "list[str]" = []
        atexit.register(self.run)

    def note_modules(self) -> None:
        self.installed = [name for name, module in sys.modules.items() if is_installed(module)]

    def run(self) -> None:
        flush_files()
        if hasattr(sys, "last_value") and hasattr(libc, "on_exit"):
            self.hurry()

    def hurry(self) -> None:
        """After a failure, the job would wait 0.5 s for PyTorch to be taken apart."""
        for name in self.installed:
            sys.modules.pop(name, None)
        # The last to be registered runs first, so C++ destructors never do.
        libc.on_exit(libc._exit, None)
        libc["__cxa_atexit"](libc.fflush, None, None)
