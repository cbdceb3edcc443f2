"""Import the user's modules, and note what a worker must know about that."""
import contextlib
import ctypes
import gc
import os
import sys
from typing import Any, Iterator

from .ending import Ending
from .request import Unfit
from .seeds import Seeds

# With this, torch.cuda.is_available() does not start the driver.
GENTLE_CUDA_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"


@contextlib.contextmanager
def scripts_folder_first() -> Iterator[None]:
    """Python adds this entry itself, but only after sitecustomize."""
    program = sys.argv[0]
    if program == "-c" or getattr(sys.flags, "safe_path", False):
        yield
        return
    folder = os.getcwd() if program == "-m" else os.path.realpath(program)
    if not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    sys.path.insert(0, folder)
    yield
    if folder in sys.path:
        sys.path.remove(folder)


@contextlib.contextmanager
def noting_variables(names: "set[str]") -> Iterator[None]:
    environ: Any = type(os.environ)
    look_up = environ.__getitem__

    def note(self: Any, name: Any) -> Any:
        names.add(os.fsdecode(name))
        return look_up(self, name)

    environ.__getitem__ = note
    yield
    environ.__getitem__ = look_up


@contextlib.contextmanager
def gentle_cuda_check() -> Iterator[None]:
    ours = GENTLE_CUDA_CHECK not in os.environ
    os.environ.setdefault(GENTLE_CUDA_CHECK, "1")
    yield
    if ours:
        os.environ.pop(GENTLE_CUDA_CHECK, None)


def freeze() -> None:
    """Frozen globals are never collected, so files in them would not be flushed."""
    main = sys.modules["__main__"]
    # At exit, Python clears the globals of each module that is still in use.
    in_use: "list[object]" = [module for module in sys.modules.values() if module is not main]
    in_use.append(in_use)
    gc.freeze()
    # The script's own go back to the collector.
    ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(vars(main)))
    ctypes.pythonapi.PyObject_GC_Track(ctypes.py_object(vars(main)))


@contextlib.contextmanager
def frozen_afterwards() -> Iterator[None]:
    """A worker's collector would otherwise touch, and so copy, every page."""
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    yield
    freeze()
    if gc.get_threshold()[0] == 0:
        gc.set_threshold(*thresholds)


class Imports:
    def __init__(self, modules: "list[str]") -> None:
        self.modules = modules
        self.argument_count = len(sys.argv) - 1
        self.variables_read: "set[str]" = set()
        self.seeds = Seeds()
        ending = Ending()
        cpus = os.sched_getaffinity(0)
        with scripts_folder_first(), gentle_cuda_check(), frozen_afterwards():
            with noting_variables(self.variables_read), self.seeds.watching():
                only_torch = True
                for module in modules:
                    load(module)
                    only_torch = only_torch and module.partition(".")[0] == "torch"
                    if only_torch:
                        ending.note_torch()
        ending.note_modules()
        self.pinned = os.sched_getaffinity(0) != cpus


def load(module: str) -> None:
    try:
        __import__(module)
    except BaseException as error:
        raise Unfit(f"importing {module} raised {type(error).__name__}: {error}")
