"""What the meter takes its marks from."""
import _thread
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def now() -> float:
    """Scripts mock time.monotonic, and our calls would use up the mock's values."""
    return time.clock_gettime(time.CLOCK_MONOTONIC)


class HostClock:
    """Leaves out time spent queueing for a CPU, which is chance where ranks
    share their cores."""

    is_device = False

    def __init__(self) -> None:
        self.thread = _thread.get_ident()
        try:
            self.fd = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
        except OSError:
            self.fd = -1

    def applies(self) -> bool:
        return _thread.get_ident() == self.thread

    def queued_nanoseconds(self) -> int:
        return int(os.pread(self.fd, 64, 0).split()[1]) if self.fd >= 0 else 0

    def mark(self) -> int:
        return time.clock_gettime_ns(time.CLOCK_MONOTONIC) - self.queued_nanoseconds()

    def has_passed(self, mark: int) -> bool:
        return True

    def seconds_between(self, start: int, end: int) -> float:
        return (end - start) / 1e9


class CudaClock:
    """The host runs ahead of the GPU, so marks are events that are read once
    the GPU has passed them. Nothing here synchronizes."""

    is_device = True

    def __init__(self, cuda: "Any") -> None:
        self.cuda = cuda
        self.stream: "Any" = None

    def applies(self) -> bool:
        """A wait on another stream overlaps with the rank's own work."""
        if self.cuda.is_current_stream_capturing():
            return False
        if self.stream is None:
            self.stream = self.cuda.current_stream()
        return bool(self.cuda.current_stream() == self.stream)

    def mark(self) -> "Any":
        event = self.cuda.Event(enable_timing=True)
        event.record(self.stream)
        return event

    def has_passed(self, mark: "Any") -> bool:
        return bool(mark.query())

    def seconds_between(self, start: "Any", end: "Any") -> float:
        return float(start.elapsed_time(end)) / 1000
