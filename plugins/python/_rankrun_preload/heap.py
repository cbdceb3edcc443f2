"""Find and freeze the objects that the imports have made."""
import contextlib
import ctypes
import gc
import sys
from typing import Any, Iterator


def instances(*kinds: type) -> "list[Any]":
    """Return the objects of these types, except for frozen ones.

    We avoid isinstance(), since it would make lazy objects load.
    """
    return [found for found in gc.get_objects() if issubclass(type(found), kinds)]


@contextlib.contextmanager
def collected_once() -> Iterator[None]:
    """Turn the collector off for the block, and collect once at its end.

    Garbage must not be frozen, because some of it refers to __main__ and would keep it
    alive.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    yield
    gc.collect()
    if gc.get_threshold()[0] == 0:
        gc.set_threshold(*thresholds)


def freeze() -> None:
    """Freeze all objects, or each worker's collector would touch, and so copy, every page."""
    gc.freeze()
    # Tracking the script's globals again takes them out of the frozen set.
    names = ctypes.py_object(vars(sys.modules["__main__"]))
    ctypes.pythonapi.PyObject_GC_UnTrack(names)
    ctypes.pythonapi.PyObject_GC_Track(names)
