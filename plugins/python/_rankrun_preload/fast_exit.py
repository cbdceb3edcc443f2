"""Let a forked worker exit without tearing down the preloaded packages.

By default a worker unfreezes the objects that heap.freeze() froze, and Python exits as
usual. But tearing down PyTorch costs each worker half a second. If nothing else was
preloaded, or if the worker has failed and a restart may be waiting, we therefore skip the
teardown of installed modules, provided that this loses nothing.

Only Python's own exit shows whether it would. After the atexit handlers, Python drops all
modules, collects the garbage, and clears the globals of the modules that are left, newest
first. If any of the script's objects has survived that collection, we unfreeze after all.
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

from .files import libc
from .heap import instances
from .locations import is_installed, is_users

BUFFERED = io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom


def globals_of(module: object) -> "dict[str, Any]":
    # We avoid vars(), since it would make a lazy module load.
    if not issubclass(type(module), ModuleType):
        return {}
    names: "dict[str, Any]" = object.__getattribute__(module, "__dict__")
    return names


def file_of(module: object) -> str:
    return str(globals_of(module).get("__file__") or "")


def users_globals(others: "dict[str, int]") -> "set[int]":
    """Return the ids of the globals of the user's modules. References would keep them alive.

    others has the ids of modules that need no look, which would copy their pages.
    """
    return {
        id(globals_of(module)) for name, module in sys.modules.copy().items()
        if name == "__main__" or (
            others.get(name) != id(module) and is_users(file_of(module))
            and not name.startswith(("_rankrun_", "rankrun", "torch.")))
    }


def is_open_for_writing(file: object) -> bool:
    return type(file) is io.FileIO and not file.closed and file.fileno() > 2 and file.writable()


def flush_files() -> None:
    """Flush open files, since the collector may close a file before its buffer.

    Unfreezing changes the order in which the collector finalizes objects.
    """
    for file in instances(*BUFFERED):
        with contextlib.suppress(Exception):
            # Flushing anything but a regular file could block.
            if type(file) in BUFFERED and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                file.flush()


def skip_earlier_c_handlers() -> None:
    """Make exit() flush C's streams and end, before it calls the handlers registered so far.

    This works because exit() calls the newest handler first.
    """
    # A tool in LD_PRELOAD may write its results at exit.
    if hasattr(libc, "on_exit") and not os.environ.get("LD_PRELOAD"):
        libc.on_exit(libc._exit, None)
        libc["__cxa_atexit"](libc.fflush, None, None)


def has_process_group() -> bool:
    c10d = sys.modules.get("torch.distributed.distributed_c10d")
    return bool(c10d and c10d.is_initialized())


def operator_finalizers() -> "list[weakref.finalize]":
    """Return the finalizers that would take PyTorch's operators out of its dispatcher."""
    remove = globals_of(sys.modules.get("torch.library")).get("_del_library")
    return [each for each in [*getattr(weakref.finalize, "_registry")]
            if (each.peek() or [None, False])[1] is remove]


class ExitCallback:
    def __init__(self, action: "Callable[[], None]") -> None:
        self.action = action

    def __del__(self) -> None:
        self.action()


def call_when_cleared(action: "Callable[[], None]") -> None:
    """Call the action at exit, after newer modules are cleared and before existing ones are."""
    module = ModuleType(f"{__name__}.{action.__name__}")
    setattr(module, "callback", ExitCallback(action))
    sys.modules[module.__name__] = module
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(module))


class FastExit:
    """Create this before the imports, so that its atexit handler runs after theirs."""

    def __init__(self, modules: "list[str]") -> None:
        self.only_torch = all(name.partition(".")[0] == "torch" for name in modules)
        self.must_unfreeze = True
        self.installed: "list[str]" = []
        self.preloaded_ids: "dict[str, int]" = {}
        self.operator_finalizers: "list[weakref.finalize]" = []
        self.kept_operators: "list[object]" = []
        self.skipped: "list[ModuleType]" = []
        self.survivors: "list[weakref.ref[ModuleType]]" = []
        self.users_globals: "set[int]" = set()
        atexit.register(self.run)

    def note_imports(self) -> None:
        # We could not see whether a frozen object survives. If the imports have loaded a module
        # of the user's, we therefore always unfreeze.
        self.must_unfreeze = len(users_globals({})) > 1
        self.preloaded_ids = {name: id(module) for name, module in sys.modules.items()}
        self.installed = [name for name, module in sys.modules.items()
                          if is_installed(file_of(module))]
        call_when_cleared(self.clear_survivors)
        if self.only_torch:
            skip_earlier_c_handlers()
        self.operator_finalizers = operator_finalizers()
        # This handler is newer than the one that calls the finalizers, so it runs earlier.
        atexit.register(self.keep_operators)

    def keep_operators(self) -> None:
        """Removing them would take a third of the time in which a failed worker exits."""
        if hasattr(sys, "last_value") and not self.must_unfreeze:
            self.kept_operators = [each.detach() for each in self.operator_finalizers]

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
        self.users_globals = users_globals(self.preloaded_ids)
        modules = [sys.modules.pop(name, None) for name in self.installed]
        self.skipped = [module for module in modules
                        if module is not None and issubclass(type(module), ModuleType)]
        call_when_cleared(self.unfreeze_if_needed)

    def unfreeze_if_needed(self) -> None:
        if any(id(found) in self.users_globals or is_open_for_writing(found)
               for found in gc.get_objects()):
            self.survivors = [weakref.ref(module) for module in self.skipped]
            self.skipped.clear()
            gc.unfreeze()
            gc.collect()

    def clear_survivors(self) -> None:
        """Clear the skipped modules, as Python would have if they had stayed in sys.modules."""
        for survivor in reversed(self.survivors):
            names = globals_of(survivor())
            for name in sorted(names, key=lambda name: not str(name).startswith("_")):
                if name != "__builtins__":
                    names[name] = None
