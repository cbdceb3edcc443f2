"""The clocks from which step_timer.py takes its timestamps, which it calls marks."""
import _thread
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def now() -> float:
    """Avoid time.monotonic(): scripts mock it, and our calls would use up the mock's values."""
    return time.clock_gettime(time.CLOCK_MONOTONIC)


class HostClock:
    """The monotonic clock, less the time that the thread has waited for a CPU.

    Where ranks share their cores, that wait is a matter of chance.
    """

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
    """A clock whose marks are CUDA events, since the host runs ahead of the GPU.

    We read an event only once the GPU has passed it, so nothing here synchronizes.
    """

    is_device = True

    def __init__(self, cuda: "Any") -> None:
        self.cuda = cuda
        self.stream: "Any" = None

    def applies(self) -> bool:
        """Only the first stream counts: a wait on another overlaps with the rank's own work."""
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
