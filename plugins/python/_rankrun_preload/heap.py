"""The objects that the imports have made."""
import contextlib
import ctypes
import gc
import sys
from typing import Any, Iterator


def instances(*kinds: type) -> "list[Any]":
    """Frozen objects are not found. Not isinstance, which makes lazy ones load."""
    return [found for found in gc.get_objects() if issubclass(type(found), kinds)]


@contextlib.contextmanager
def collected_once() -> Iterator[None]:
    """Garbage must not be frozen: some refers to __main__, and would keep it alive."""
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    yield
    gc.collect()
    if gc.get_threshold()[0] == 0:
        gc.set_threshold(*thresholds)


def freeze() -> None:
    """A worker's collector would otherwise touch, and so copy, every page."""
    gc.freeze()
    # The script's globals go back to the collector.
    names = ctypes.py_object(vars(sys.modules["__main__"]))
    ctypes.pythonapi.PyObject_GC_UnTrack(names)
    ctypes.pythonapi.PyObject_GC_Track(names)
