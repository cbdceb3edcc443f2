"""Count the script's steps, and report them to launcher/services/stalls/service.c."""
import os
import sys

from . import clocks, imports
from .link import JOINED_GROUP, STEPS, Link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .hooks import Hooks

WINDOW_STEPS = 20
REPORT_INTERVAL_SECONDS = 0.01
# After this many steps of another optimizer and none of the primary, that one takes over.
RETIRED_AFTER_STEPS = 16


def median_microseconds(seconds: "list[float]") -> int:
    """Return the median, which ignores the odd checkpoint or evaluation, or 0 if unknown."""
    if len(seconds) < WINDOW_STEPS // 2:
        return 0
    return max(int(sorted(seconds)[len(seconds) // 2] * 1e6), 1)


def meets_ranks_without_process_group() -> bool:
    """Whether the script uses a library that has its own way to reach the other ranks."""
    rpc = sys.modules.get("torch.distributed.rpc")
    return ("horovod" in sys.modules or "torch_xla" in sys.modules
            or bool(getattr(rpc, "_is_current_rpc_agent_set", bool)()))


class Steps:
    """Counts steps. With several optimizers, only those of the primary one count."""

    def __init__(self, hooks: "Hooks", optimizer: "Any") -> None:
        self.link = Link()
        if meets_ranks_without_process_group():
            self.link.send(JOINED_GROUP)
        self.primary = id(optimizer)
        self.others: "dict[int, int]" = {}
        self.steps = self.reported_steps = 0
        self.reported_at = 0.0
        self.timer = self.choose_timer(hooks)
        self.monitor = hooks.start_monitor()
        self.monitor.begin_training()
        os.register_at_fork(after_in_child=self.stop)

    def choose_timer(self, hooks: "Hooks") -> "Any":
        torch = sys.modules["torch"]
        on_gpu = torch.cuda.is_initialized()
        on_other_device = any(
            getattr(getattr(torch, name, None), "is_initialized", bool)()
            for name in ("xpu", "mtia", "npu", "hpu"))
        if on_other_device or hooks.timing not in (
                ("all",) if on_gpu else ("all", "cpu")):
            return None
        clock = clocks.CudaClock(torch.cuda) if on_gpu else clocks.HostClock()
        return imports.load("step_timer").StepTimer(hooks, torch, clock)

    def stop(self) -> None:
        """Close the connection, after which the launcher no longer expects steps."""
        self.link.close()
        if self.timer:
            self.timer.stop()
        self.timer = None

    def is_primary(self, optimizer: "Any") -> bool:
        key = id(optimizer)
        if key != self.primary:
            self.others[key] = self.others.get(key, 0) + 1
            if self.others[key] < RETIRED_AFTER_STEPS:
                return False
            self.primary = key
        self.others.clear()
        return True

    def count(self, optimizer: "Any") -> None:
        now = self.monitor.stepped_at = clocks.now()
        is_primary = self.is_primary(optimizer)
        self.steps += is_primary
        if self.timer:
            self.timer.after_step(optimizer, is_primary)
        if is_primary and self.timer and self.steps % WINDOW_STEPS == 0:
            own, whole = map(median_microseconds, self.timer.take_times())
            self.report(now, b"%d %d" % (own, whole))
        elif now - self.reported_at >= REPORT_INTERVAL_SECONDS:
            self.report(now, b"")

    def report(self, now: float, window: bytes) -> None:
        self.reported_at = now
        if self.link.send(STEPS, self.steps - self.reported_steps, window):
            self.reported_steps = self.steps
