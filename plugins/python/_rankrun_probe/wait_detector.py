"""Tell whether a rank that has taken no step yet does nothing but wait for other ranks.

If all ranks do, they are deadlocked. Whatever else a rank does at its start may rightly take
hours, so every doubt counts as movement.
"""
import functools
import sys
import time

from . import methods
from .process_usage import MIN_CPU_SHARE, ChildActivity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

    from .activity_monitor import ActivityMonitor
    from .hooks import Hooks

# PyTorch calls a backend or the store from these files.
WAITING_FILES = tuple(f"/torch/{name}.py" for name in (
    "distributed/distributed_c10d", "distributed/utils", "distributed/elastic/utils/store",
    "nn/parallel/distributed"))
# Over a shorter time, the CPU that gloo's idle threads use would pass for work.
MIN_INTERVAL_SECONDS = 0.5


def mark_direct_waits(hooks: "Hooks", c10d: "Any", on_gloo: bool) -> None:
    """Give a frame to the waits that a script may call itself, so that its stack shows them."""
    def framed_store_call(original: "Callable[..., Any]") -> "Callable[..., Any]":
        def wait_at_store(*args: "Any", **kwargs: "Any") -> "Any":
            return original(*args, **kwargs)

        return wait_at_store

    # Python subclasses of Store itself may override these, so only its C++ subclasses get them.
    for store in c10d.TCPStore, c10d.PrefixStore:
        for name in "get", "wait":
            original = getattr(store, name)
            setattr(store, name, functools.wraps(original)(framed_store_call(original)))
    # With NCCL, Work.wait returns at once.
    if on_gloo:
        methods.wrap_wait(hooks, c10d.Work, "wait")


class WaitDetector:
    def __init__(self, monitor: "ActivityMonitor") -> None:
        self.monitor = monitor
        self.cpu_seconds = 0.0
        self.children = ChildActivity()

    def has_only_waited(self, elapsed: float) -> bool:
        """Whether the main thread has been in one wait since the last call, with nothing moving."""
        on_gpu = sys.modules["torch"].cuda.is_initialized()
        # CUDA's and NCCL's waits spin, so on a GPU the CPU time tells nothing.
        signs = [self.monitor.spin.has_run_python(), self.monitor.has_moved_bytes(elapsed),
                 self.has_computed(elapsed) and not on_gpu,
                 self.children.has_moved(max(elapsed, MIN_INTERVAL_SECONDS))]
        return not any(signs) and any(
            self.is_wait(frame, on_gpu) for frame in self.monitor.frames()[:1])

    def has_computed(self, elapsed: float) -> bool:
        """Whether any thread but ours has, as gloo's do while they move a large tensor."""
        before, self.cpu_seconds = self.cpu_seconds, (
            time.clock_gettime(time.CLOCK_PROCESS_CPUTIME_ID)
            - time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID))
        return self.cpu_seconds - before >= MIN_CPU_SHARE * max(elapsed, MIN_INTERVAL_SECONDS)

    @staticmethod
    def is_wait(frame: "FrameType", on_gpu: bool) -> bool:
        file, function = frame.f_code.co_filename, frame.f_code.co_name
        if "/_rankrun_probe/" in file:
            return function in ("wait", "wait_at_store")
        # On a GPU, the main thread also waits in backward while another thread compiles.
        if "/torch/autograd/" in file:
            return "backward" in function and not on_gpu
        return file.endswith(WAITING_FILES)
