"""What a worker can ask of rankrun.

Every rank must call barrier, all_gather and broadcast in the same order, and
each call waits for all ranks. They raise Error if a rank has exited, if the
ranks disagree, or past the limits: 1 MiB a value, and 4 MiB for all together.
Outside a run, every call but progress and child_env raises Error.
"""
import os

from . import _call
from ._call import Error
from ._shards import Shard, shards

__all__ = [
    "Error", "Shard", "all_gather", "barrier", "broadcast", "child_env", "progress", "rank",
    "shards", "world_size",
]

Error.__module__ = __name__


def rank() -> int:
    return _call.ask(_call.RANK)[0]


def world_size() -> int:
    return _call.ask(_call.WORLD_SIZE)[0]


def barrier() -> None:
    _call.ask(_call.BARRIER)


def all_gather(value: bytes) -> "list[bytes]":
    """Return every rank's value, in rank order."""
    count, joined = _call.ask(_call.ALL_GATHER, body=_checked(value))
    values, end = [], 0
    for _ in range(count):
        start = end + 4
        end = start + int.from_bytes(joined[end:start], "big")
        values.append(joined[start:end])
    return values


def broadcast(value: "bytes | None" = None, root: int = 0) -> bytes:
    """Return the root's value. Those of the other ranks are ignored."""
    body = _checked(value) if rank() == root else b""
    return _call.ask(_call.BROADCAST, root, body)[1]


def progress() -> None:
    """Say that this rank has done a step. Outside rankrun it does nothing."""
    _call.notify(_call.PROGRESS)


def child_env() -> "dict[str, str]":
    """Return os.environ, and what another Python needs to import this module."""
    folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    # The copy that pip installs lies in site-packages, which must not leak into another Python.
    if not os.path.exists(os.path.join(folder, "_rankrun_probe.bundle")):
        return dict(os.environ)
    path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
    # The probe is off, as under --no-probe, so that the child's failure is not taken for ours.
    return {**os.environ, "PYTHONPATH": path, "RANKRUN_PROBE": "-", "RANKRUN_PROBE_OFF": "1"}


def _checked(value: "bytes | None") -> bytes:
    if not isinstance(value, (bytes, bytearray, memoryview)):
        raise TypeError(f"the value must be bytes, not {type(value).__name__}")
    size = memoryview(value).nbytes
    if size > _call.MAX_BYTES:
        raise Error(
            f"a value of {size} bytes is past the limit of {_call.MAX_BYTES >> 20} MiB")
    return bytes(value)
