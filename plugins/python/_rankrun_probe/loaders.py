"""Count the batches that the script takes from its DataLoaders."""
import collections
import sys
import weakref

from . import methods

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

    from .hooks import Hooks

SOURCE = "/torch/utils/data/dataloader.py"
MAX_ITERATORS = 32


def awaited_iterator(frames: "list[FrameType]") -> "Any":
    for frame in frames:
        code = frame.f_code
        if code.co_name == "__next__" and code.co_filename.endswith(SOURCE):
            return frame.f_locals.get("self")
    return None


class Loaders:
    """Wraps only DataLoader.__iter__, so that we add no cost to each batch."""

    def __init__(self, hooks: "Hooks") -> None:
        self.iterators: "collections.deque[Any]" = collections.deque(maxlen=MAX_ITERATORS)
        methods.wrap(hooks, sys.modules["torch.utils.data"].DataLoader, "__iter__", self.tracked)

    def tracked(self, original: "Callable[[Any], Any]") -> "Callable[[Any], Any]":
        iterators = self.iterators

        def __iter__(self: "Any") -> "Any":
            iterator = original(self)
            if hasattr(iterator, "_num_yielded"):
                iterators.append(weakref.ref(iterator))
            return iterator

        return __iter__

    def position(self, frames: "list[FrameType]") -> object:
        """Return each iterator's count of batches.

        An iterator that was made before the first step can be found only on the stack.
        """
        iterators = [each() for each in self.iterators.copy()] + [awaited_iterator(frames)]
        return {id(each): getattr(each, "_num_yielded", None)
                for each in iterators if each is not None}
