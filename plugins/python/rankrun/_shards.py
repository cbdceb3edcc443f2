"""The queue of a --shards run. src/shards/calls.h has the calls."""
import os
import threading
from typing import Iterator, Optional

from ._call import Error, Line

VARIABLE = "RANKRUN_SHARD_SOCKET"
NEXT = 1010
LEAVE = 1011


class Shard(int):
    """A shard's index, with its item and the path for its result."""

    index: int
    item: str
    out: Optional[str]


def _loop() -> Iterator[Shard]:
    line, pid = Line(variable=VARIABLE), os.getpid()
    try:
        while True:
            line.send(NEXT)
            index, body = line.receive()
            if index < 0:
                return
            item, _, out = os.fsdecode(body).partition("\0")
            shard = Shard(index)
            shard.index, shard.item, shard.out = index, item, out or None
            yield shard
    finally:
        # A forked child may hold the socket open, so closing is not enough.
        try:
            if os.getpid() == pid:
                line.send(LEAVE)
        except (OSError, Error):
            pass
        line.close()


class _Shards(Iterator[Shard]):
    """Threads may share one: each has a loop, and so a shard, of its own."""

    def __init__(self) -> None:
        self._threads = threading.local()

    def __iter__(self) -> Iterator[Shard]:
        # Nothing else keeps it, so a break or an exception ends it at once.
        begun = vars(self._threads).pop("loop", None)
        return begun or _loop()

    def __next__(self) -> Shard:
        loop: Iterator[Shard] = vars(self._threads).setdefault("loop", _loop())
        return next(loop)


def shards() -> Iterator[Shard]:
    """Take shards from the run's queue, until all of them are finished.

    A shard is done when its thread asks for the next. One in which the loop is
    left, by an exception or a break, has failed.
    """
    if VARIABLE not in os.environ:
        raise Error("rankrun.shards() needs a run with --shards")
    return _Shards()
