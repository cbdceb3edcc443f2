"""rankrun.shards(), which takes shards from the slot. src/shards/calls.h has the calls."""
import contextlib
import os
import stat
import sys
import threading
import warnings
from typing import Iterator, Optional

from ._call import Error, Connection, ask

VARIABLE = "RANKRUN_SHARD_SOCKET"
NEXT, LEAVE, EXCEPTION = range(1020, 1023)
RULE = "a shard is done when its loop asks for the next, so do its work inside the loop"

_this_thread = threading.local()


class ShardLoopError(Error):
    """A misuse that would fail every shard. The slot knows this name, and ends the run."""


class Shard(int):
    """A shard's index, with its item, the path for its result and its scratch folder."""

    index: int
    _item: str
    _out: Optional[str]
    _scratch: Optional[str]
    _used = _done = False

    @property
    def item(self) -> str:
        self._note_use()
        return self._item

    @property
    def out(self) -> Optional[str]:
        self._note_use()
        return self._out

    @property
    def scratch(self) -> Optional[str]:
        self._note_use()
        return self._scratch

    def _note_use(self) -> None:
        if self._done and not self._used:
            warnings.warn(f"this shard counts as done already: {RULE}", RuntimeWarning, 3)
        self._used = True


def _is_mapped(path: str) -> bool:
    """Whether the file is mapped, as by numpy.memmap, which has no buffer and cannot be closed."""
    with open("/proc/self/maps", "rb") as maps:
        return os.fsencode(f" {path}\n") in maps.read()


def _require_closed(out: str) -> None:
    """Refuse a result that is open for writing, since part of it may still be in a buffer."""
    for fd in os.listdir("/proc/self/fd") if os.path.isdir("/proc/self/fd") else []:
        link = f"/proc/self/fd/{fd}"
        with contextlib.suppress(OSError):
            path = os.readlink(link)
            if (f"{path}/".startswith(f"{out}/") and os.lstat(link).st_mode & stat.S_IWUSR
                    and os.path.exists(path) and not _is_mapped(path)):
                raise ShardLoopError(f"shard.out{path[len(out):]} is still open for writing; "
                                     "close it before the loop asks for the next shard")


def _take_shards() -> Iterator[Shard]:
    connection, pid, location = Connection(variable=VARIABLE), os.getpid(), ""
    try:
        while True:
            connection.send(NEXT)
            index, body = connection.receive()
            if index < 0:
                return
            item, out, scratch = os.fsdecode(body).split("\0")
            shard = _this_thread.shard = Shard(index)
            shard.index, shard._item = index, item
            shard._out, shard._scratch = out or None, scratch or None
            yield shard
            if out:
                _require_closed(out)
            shard._done, _this_thread.shard = True, None
    except GeneratorExit:
        frame = sys._getframe().f_back
        if frame:
            location = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
        raise
    finally:
        # A forked child may hold the socket open, so closing is not enough.
        with contextlib.suppress(OSError, Error):
            if os.getpid() == pid:
                connection.send(LEAVE, body=os.fsencode(location))
        connection.close()


class _Loop(Iterator[Shard]):
    def __init__(self) -> None:
        self._shards = _take_shards()

    def __next__(self) -> Shard:
        return next(self._shards)

    def __length_hint__(self) -> int:
        """Raise, since only list() and the like ask this of an iterator that they will empty."""
        raise ShardLoopError(f"rankrun.shards() cannot be made a list: {RULE}")


class _Shards(Iterator[Shard]):
    """Threads may share this iterator: each has a loop, and so a shard, of its own."""

    def __init__(self) -> None:
        self._threads = threading.local()

    def __iter__(self) -> Iterator[Shard]:
        self._threads.iterating = True
        # We keep no reference to the loop, so a break or an exception closes it at once.
        return vars(self._threads).pop("loop", None) or _Loop()

    def __next__(self) -> Shard:
        loop: _Loop = vars(self._threads).setdefault("loop", _Loop())
        return next(loop)

    def __length_hint__(self) -> int:
        """Allow a progress bar, which asks before __iter__, and refuse list(), which asks after."""
        return _Loop().__length_hint__() if hasattr(self._threads, "iterating") else 0


class _ThreadHook:
    """Tells the slot of a thread's exception, which would not end the process."""

    def __init__(self) -> None:
        self._next_hook = threading.excepthook

    def __call__(self, failure: "threading.ExceptHookArgs") -> None:
        self._next_hook(failure)
        shard, _this_thread.shard = getattr(_this_thread, "shard", None), None
        if shard is not None:
            with contextlib.suppress(Exception):
                text = f"{failure.exc_type.__name__}: {failure.exc_value}".splitlines()[0]
                ask(EXCEPTION, shard, text[:500].encode(errors="replace"), VARIABLE)


def shards() -> Iterator[Shard]:
    """Take shards from the run's queue, until all of them are finished.

    A shard is done when its thread asks for the next. One in which the loop is
    left, by an exception or a break, has failed.
    """
    if VARIABLE not in os.environ:
        raise Error("rankrun.shards() needs a run with --shards")
    if sys.version_info >= (3, 8) and not isinstance(threading.excepthook, _ThreadHook):
        threading.excepthook = _ThreadHook()
    return _Shards()
