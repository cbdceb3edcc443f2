"""Record why this process failed, for src/postmortem to read.

STEM.exception holds the uncaught exception, as the JSON that describe() makes.
STEM.crash holds faulthandler's output, and is empty without a fatal signal.
"""
import atexit
import errno
import faulthandler
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType

MESSAGE_MAX_CHARS = 8192
TRACEBACK_MAX_CHARS = 32768
MAX_FRAMES = 2000
MAX_CAUSES = 16


def clean(text: str) -> str:
    """Spell out lone surrogates and NULs, which C strings cannot hold."""
    encoded = text.encode("utf-8", "backslashreplace")
    return encoded.decode("utf-8").replace("\0", "\\x00")


def summarize(error: BaseException) -> str:
    try:
        text = str(error).strip()
    except Exception:
        text = "<unprintable>"
    name = type(error).__name__
    return clean(f"{name}: {text}"[:MESSAGE_MAX_CHARS] if text else name)


def summarize_causes(error: BaseException) -> "list[str]":
    causes: "list[str]" = []
    while len(causes) < MAX_CAUSES:
        hidden = error.__suppress_context__
        cause = error.__cause__ if hidden else error.__context__
        if cause is None:
            break
        causes.append(summarize(cause))
        error = cause
    return causes


def list_frames(
    error: BaseException, trace: "TracebackType | None"
) -> "list[tuple[str, int]]":
    frames = []
    while trace is not None:
        file = trace.tb_frame.f_code.co_filename
        frames.append((clean(file), trace.tb_lineno or 0))
        trace = trace.tb_next
    # The file at fault never ran, so it has no frame.
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((clean(str(error.filename)), error.lineno or 0))
    return frames[-MAX_FRAMES:]


def describe(
    error: BaseException, trace: "TracebackType | None", monotonic_ms: int
) -> str:
    import json
    import traceback

    printed = "".join(traceback.format_exception(type(error), error, trace))
    return json.dumps({
        "message": summarize(error),
        "causes": summarize_causes(error),
        "frames": list_frames(error, trace),
        "traceback": clean(printed[-TRACEBACK_MAX_CHARS:]),
        "monotonic_ms": monotonic_ms,
    })


class Recorder:
    def __init__(self, stem: str) -> None:
        self.exception_path = os.path.abspath(stem + ".exception")
        self.crash_path = os.path.abspath(stem + ".crash")
        self.crash_fd = -1
        self.pid = os.getpid()
        self.search_path = list(sys.path)
        # We keep only a flag, since the exception would keep the script's files open.
        self.has_last_value = False

    def install(self) -> None:
        # A wrapper script may have run another Python, and survived it.
        for path in self.exception_path, self.crash_path:
            try:
                os.truncate(path, 0)
            except FileNotFoundError:
                pass
        self.wrap_excepthook()
        atexit.register(self.record_missed_exception)
        # faulthandler writes to only one file, so we leave it alone if the user has enabled it.
        if not faulthandler.is_enabled():
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
            self.crash_fd = os.open(self.crash_path, flags, 0o600)
            faulthandler.enable(self.crash_fd)
            os.register_at_fork(after_in_child=self.discard_crashes)

    def discard_crashes(self) -> None:
        """Keep a forked child's crash from passing for the worker's.

        Disabling faulthandler would undo a script's own call to enable it.
        """
        try:
            if self.owns_crash_fd():
                null = os.open(os.devnull, os.O_WRONLY)
                os.dup2(null, self.crash_fd, inheritable=False)
                os.close(null)
        except OSError:
            pass

    def owns_crash_fd(self) -> bool:
        """Check the descriptor, since the script may have closed it and reused the number."""
        return self.crash_fd >= 0 and os.path.samestat(
            os.fstat(self.crash_fd), os.stat(self.crash_path)
        )

    def wrap_excepthook(self) -> None:
        original = sys.excepthook

        def excepthook(
            kind: "type[BaseException]",
            error: BaseException,
            trace: "TracebackType | None",
        ) -> None:
            self.record(error, trace)
            original(kind, error, trace)

        # Do what functools.wraps would, since functools may not be imported yet.
        vars(excepthook)["__wrapped__"] = original
        excepthook.__module__, excepthook.__qualname__ = "sys", "excepthook"
        # Some libraries compare sys.excepthook with sys.__excepthook__, and behave differently
        # if the two differ.
        if original is sys.__excepthook__:
            setattr(sys, "__excepthook__", excepthook)
        sys.excepthook = excepthook

    def record_missed_exception(self) -> None:
        """Some scripts replace sys.excepthook, and never call ours."""
        error = getattr(sys, "last_value", None)
        if isinstance(error, BaseException) and not self.has_last_value:
            self.record(error, getattr(sys, "last_traceback", None))
        # Python replaces "-m" in sys.argv once it finds the module. If it finds none, it exits
        # without an exception.
        elif error is None and sys.argv[:1] == ["-m"]:
            self.record(ModuleNotFoundError("python -m found no module to run"), None)

    def record(
        self, error: BaseException, trace: "TracebackType | None"
    ) -> None:
        # Skip a KeyboardInterrupt: any import here would make Python forget to die of SIGINT.
        if os.getpid() != self.pid or isinstance(error, KeyboardInterrupt):
            return
        self.has_last_value = error is getattr(sys, "last_value", None)
        # The script's folder may hold a json.py or token.py of its own.
        scripts_path, sys.path = sys.path, self.search_path + sys.path
        try:
            monotonic_ms = int(time.clock_gettime(time.CLOCK_MONOTONIC) * 1000)
            self.ensure_free_descriptor()
            record = describe(error, trace, monotonic_ms)
            with open(self.exception_path, "wb") as file:
                file.write(record.encode("ascii"))
        except Exception:
            pass
        finally:
            sys.path = scripts_path

    def ensure_free_descriptor(self) -> None:
        """Free a descriptor for the record if none is left, which is a common way to fail."""
        try:
            os.close(os.open(os.devnull, os.O_RDONLY))
        except OSError as problem:
            if problem.errno == errno.EMFILE and self.owns_crash_fd():
                faulthandler.disable()
                os.close(self.crash_fd)
                self.crash_fd = -1
