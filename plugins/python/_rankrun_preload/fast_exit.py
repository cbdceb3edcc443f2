"""How a forked worker ends.

It thaws what was frozen, and Python then ends as ever. But taking PyTorch apart
costs each worker half a second, so where nothing else was preloaded, or a restart
is waiting, installed modules are left to the kernel if that loses nothing.

Only Python can tell. After the atexit handlers it drops all modules, collects
the garbage, and clears the globals of the modules that are left, newest first.
If anything of the script's has survived that collection, we thaw after all.
"""
import atexit
import contextlib
import ctypes
import gc
import io
import os
import stat
import sys
import weakref
from types import ModuleType
from typing import Any, Callable

from .files import BUFFERED, Files, libc
from .heap import instances

STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def globals_of(module: object) -> "dict[str, Any]":
    # Not vars, which makes lazy modules load.
    if not issubclass(type(module), ModuleType):
        return {}
    names: "dict[str, Any]" = object.__getattribute__(module, "__dict__")
    return names


def file_of(module: object) -> str:
    return str(globals_of(module).get("__file__") or "")


def is_installed(module: object) -> bool:
    return "-packages/" in file_of(module)


def users_globals() -> "set[int]":
    """The ids, since a reference would keep them alive."""
    return {
        id(globals_of(module)) for name, module in [*sys.modules.items()]
        if name == "__main__" or (
            file_of(module) and not is_installed(module)
            and not file_of(module).startswith(STANDARD_LIBRARY)
            and not name.startswith(("_rankrun_", "rankrun", "torch.")))
    }


def is_open_for_writing(file: object) -> bool:
    return type(file) is io.FileIO and not file.closed and file.fileno() > 2 and file.writable()


def flush_files() -> None:
    """The collector may close a file before its buffer; a thaw changes the order."""
    for file in instances(*BUFFERED):
        with contextlib.suppress(Exception):
            # Anything else could block.
            if type(file) in BUFFERED and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                file.flush()


def skip_earlier_c_handlers() -> None:
    """exit() calls the last to be registered first."""
    # A tool in LD_PRELOAD may write its results at exit.
    if hasattr(libc, "on_exit") and not os.environ.get("LD_PRELOAD"):
        libc.on_exit(libc._exit, None)
        libc["__cxa_atexit"](libc.fflush, None, None)


def has_process_group() -> bool:
    c10d = sys.modules.get("torch.distributed.distributed_c10d")
    return bool(c10d and c10d.is_initialized())


class ExitCallback:
    def __init__(self, action: "Callable[[], None]") -> None:
        self.action = action

    def __del__(self) -> None:
        self.action()


def call_when_cleared(action: "Callable[[], None]") -> None:
    """At exit, after the modules to come are cleared, and before those we have."""
    module = ModuleType(f"{__name__}.{action.__name__}")
    setattr(module, "callback", ExitCallback(action))
    sys.modules[module.__name__] = module
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(module))


class FastExit:
    """Make it before the imports, so that it runs after their handlers."""

    def __init__(self, modules: "list[str]") -> None:
        self.only_torch = all(name.partition(".")[0] == "torch" for name in modules)
        self.must_unfreeze = True
        self.installed: "list[str]" = []
        self.skipped: "list[ModuleType]" = []
        self.survivors: "list[weakref.ref[ModuleType]]" = []
        self.users_globals: "set[int]" = set()
        atexit.register(self.run)

    def note_imports(self, files: Files) -> None:
        # What is frozen cannot be seen to survive.
        self.must_unfreeze = len(users_globals()) > 1 or files.any_writable
        self.installed = [name for name, module in sys.modules.items() if is_installed(module)]
        call_when_cleared(self.clear_survivors)
        if self.only_torch:
            skip_earlier_c_handlers()

    def run(self) -> None:
        failed = hasattr(sys, "last_value")
        if failed:
            skip_earlier_c_handlers()
        # A process group's threads must not outlive libraries that were loaded later.
        if self.must_unfreeze or not (failed or self.only_torch and not has_process_group()):
            gc.unfreeze()
        else:
            self.skip_installed()
        flush_files()

    def skip_installed(self) -> None:
        self.users_globals = users_globals()
        modules = [sys.modules.pop(name, None) for name in self.installed]
        self.skipped = [module for module in modules if module is not None and globals_of(module)]
        call_when_cleared(self.unfreeze_if_needed)

    def unfreeze_if_needed(self) -> None:
        if any(id(found) in self.users_globals or is_open_for_writing(found)
               for found in gc.get_objects()):
            self.survivors = [weakref.ref(module) for module in self.skipped]
            self.skipped.clear()
            gc.unfreeze()
            gc.collect()

    def clear_survivors(self) -> None:
        """As Python would have, had they stayed in sys.modules."""
        for survivor in reversed(self.survivors):
            names = globals_of(survivor())
            for name in sorted(names, key=lambda name: not str(name).startswith("_")):
                if name != "__builtins__":
                    names[name] = None
