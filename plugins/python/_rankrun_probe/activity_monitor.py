"""A thread that sleeps until the launcher asks what the script is doing.

The thread starts with the first process group or step. Before the first step it tells whether
the rank only waits for others, and from then on it tells an evaluation or a checkpoint from a
hang. It also reads the stack without a signal, which could interrupt a system call. The
questions come from launcher/services/stalls/probe_connection.c.
"""
import atexit
import opcode
import os
import signal
import sys
import threading
import time
from time import sleep

from . import caught_exception, clocks, failure, gpu_spin, loaders, wait_detector
from .process_usage import MIN_BYTES, MIN_CPU_SHARE, bytes_read_and_written

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    from .hooks import Hooks

ASK_IF_BUSY, ASK_FOR_STACK = b"B", b"S"
STACK_ENDS, BUSY, MONITOR_STARTED, EXITING = b"\1", b"\2", b"\3", b"\4"
ONLY_WAITED, MOVED, FAILED = b"\5", b"\6", b"\7"

MAX_FRAMES = 100
# Reading must reach a rate, or else a thread that polls /proc would hide every hang.
MIN_BYTES_READ_PER_SECOND = 1 << 20
STACK_SAMPLES, STACK_SAMPLE_INTERVAL_SECONDS = 10, 0.003
# Code in these files may look idle for a long time, in an fsync or while a compiler runs.
SLOW_CODE = (
    "/torch/serialization.py", "/torch/distributed/checkpoint/",
    "/safetensors/", "/torch/_dynamo/convert_frame.py",
    "/torch/_inductor/compile_fx.py", "/torch/_inductor/async_compile.py",
    "/torch/utils/cpp_extension.py")
SLOW_CODE_MAX_SECONDS = 3600


def position_of(frames: "list[FrameType]") -> object:
    return [(frame.f_code, frame.f_lasti) for frame in frames]


def only_jumps(frame: "FrameType") -> bool:
    return "JUMP" in opcode.opname[frame.f_code.co_code[frame.f_lasti]]


class CpuUsage:
    def __init__(self, clock: int) -> None:
        self.clock = clock
        self.seconds = 0.0

    def has_run(self, elapsed: float) -> bool:
        """Whether this clock has used CPU time since the last call, `elapsed` seconds ago."""
        before, self.seconds = self.seconds, time.clock_gettime(self.clock)
        return self.seconds - before >= MIN_CPU_SHARE * elapsed


class ActivityMonitor:
    def __init__(self, hooks: "Hooks") -> None:
        self.hooks = hooks
        self.pid = os.getpid()
        self.link = hooks.stack_dumper.link
        self.thread = threading.main_thread().ident or 0
        self.main_cpu = CpuUsage(time.pthread_getcpuclockid(self.thread))
        self.spin = gpu_spin.SpinDetector(self.main_cpu.clock)
        self.all_cpu = CpuUsage(time.CLOCK_PROCESS_CPUTIME_ID)
        self.stepped_at = self.checked_at = clocks.now()
        self.read = self.written = 0
        self.position: object = None
        self.waits = wait_detector.WaitDetector(self)
        self.loaders: "loaders.Loaders | None" = None  # until the first step
        self.batch: object = None
        atexit.register(self.announce_exit)
        # Unlike a threading.Thread, this thread does not show in threading.enumerate().
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            hooks.stack_dumper.start_thread(self.serve, ())
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def begin_training(self) -> None:
        self.loaders = loaders.Loaders(self.hooks)

    def announce_exit(self) -> None:
        """Warn the launcher, since Python stops this thread before it tears its modules down."""
        if self.pid == os.getpid():
            self.link.write(EXITING + FAILED * failure.RECORDER.is_failing())

    def serve(self) -> None:
        try:
            self.link.write(MONITOR_STARTED)
            if self.link.is_intact():
                os.set_blocking(self.link.fd, True)
            while self.link.is_intact():
                questions = os.read(self.link.fd, 64)
                if not questions:
                    return
                if ASK_IF_BUSY in questions:
                    self.link.write(self.describe_activity())
                if ASK_FOR_STACK in questions:
                    self.link.write(self.describe_stack())
                    if self.hooks.groups:
                        self.hooks.groups.update_record()
                    self.link.write(STACK_ENDS)
        except Exception:
            pass

    def frames(self) -> "list[FrameType]":
        """Return the main thread's frames, innermost first. Drop them soon: they hold tensors."""
        frames = []
        frame: "FrameType | None" = sys._current_frames().get(self.thread)
        while frame:
            frames.append(frame)
            frame = frame.f_back
        return frames

    def describe_stack(self) -> bytes:
        """Format the stack as faulthandler does, so that equal stacks compare equal."""
        spins = sys.modules["torch"].cuda.is_initialized() and self.spin.spins_in_one_call()
        rows = ["Stack (with the lock):" + " spins" * spins]
        rows += [f'  File "{frame.f_code.co_filename}", line {frame.f_lineno} '
                 f"in {frame.f_code.co_name}" for frame in self.frames()[:MAX_FRAMES]]
        error = caught_exception.handled_exception(self.thread)
        if isinstance(error, Exception):
            rows.append("Handling " + ascii(failure.summarize(error).splitlines()[0])[1:-1])
        return "\n".join([*rows, ""]).encode("ascii", "backslashreplace")

    def describe_activity(self) -> bytes:
        """Count an error in our own check as activity, so that it cannot end a healthy job."""
        now, before = clocks.now(), self.checked_at
        self.checked_at = now
        try:
            if self.loaders:
                return BUSY * self.is_busy(before, now)
            return ONLY_WAITED if self.waits.has_only_waited(now - before) else MOVED
        except Exception:
            return BUSY if self.loaders else MOVED

    def is_busy(self, before: float, now: float) -> bool:
        elapsed = now - before
        main_runs, any_runs = self.main_cpu.has_run(elapsed), self.all_cpu.has_run(elapsed)
        uses_cpu = main_runs or (any_runs and self.waits_for_thread())
        signs = [self.stepped_at > before, self.has_moved_bytes(elapsed),
                 self.has_new_batch(), self.is_in_slow_code(now)]
        return any(signs) or (uses_cpu and self.is_computing())

    def waits_for_thread(self) -> bool:
        """Whether the main thread waits in threading, as it does for a queue or a future too."""
        return any(frame.f_globals is vars(threading) for frame in self.frames()[:1])

    def has_moved_bytes(self, elapsed: float) -> bool:
        read_before = self.read
        self.read, written = bytes_read_and_written()
        if written - self.written < MIN_BYTES:
            return self.read - read_before >= MIN_BYTES_READ_PER_SECOND * elapsed
        self.written = written
        return True

    def has_new_batch(self) -> bool:
        before, self.batch = self.batch, self.loaders and self.loaders.position(self.frames())
        return self.batch != before

    def is_in_slow_code(self, now: float) -> bool:
        return now - self.stepped_at < SLOW_CODE_MAX_SECONDS and any(
            path in frame.f_code.co_filename
            for frame in self.frames() for path in SLOW_CODE)

    def working_frames(self) -> "list[FrameType]":
        if self.waits_for_thread():
            return list(sys._current_frames().values())
        return self.frames()

    def is_computing(self) -> bool:
        """Whether the CPU time goes into work, and not into a busy wait.

        CUDA's waits spin in C, so once CUDA has started, Python code must have run as well.
        """
        if loaders.awaited_iterator(self.frames()) is not None:
            return False
        if not sys.modules["torch"].cuda.is_initialized() or (
                not self.waits_for_thread() and self.spin.has_run_python()):
            if not any(map(only_jumps, self.frames()[:1])):
                return True
        for _ in range(STACK_SAMPLES):
            before, self.position = self.position, position_of(self.working_frames())
            if self.position != before:
                return True
            sleep(STACK_SAMPLE_INTERVAL_SECONDS)
        return False
