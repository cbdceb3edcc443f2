"""Record why this process failed, for src/postmortem to read.

STEM.exception holds the exception, as the JSON that describe() makes.
STEM.crash holds faulthandler's output, and is empty without a fatal signal.
"""
import _thread
import atexit
import builtins
import errno
import faulthandler
import os
import sys
import time

from .imports import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType
    from typing import Any, Callable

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
    # The traceback of an exception that has been caught starts at the frame that caught it.
    caller = trace and trace.tb_frame.f_back
    while caller:
        frames.append((clean(caller.f_code.co_filename), caller.f_lineno or 0))
        caller = caller.f_back
    frames.reverse()
    while trace is not None:
        file = trace.tb_frame.f_code.co_filename
        frames.append((clean(file), trace.tb_lineno or 0))
        trace = trace.tb_next
    # The file at fault never ran, so it has no frame.
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((clean(str(error.filename)), error.lineno or 0))
    return frames[-MAX_FRAMES:]


def describe(
    error: BaseException, trace: "TracebackType | None", monotonic_ms: int, is_caught: bool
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
        "caught": is_caught,
    })


class WrappedExit:
    """Stands in for sys.exit, since no hook sees a SystemExit or the exception behind it.

    A function would not do: unlike the original, it would become a method in a class.
    """

    def __init__(self, module: "Any") -> None:
        self.__wrapped__ = module.exit
        self.__doc__, self.__module__ = module.exit.__doc__, module.__name__

    def __call__(self, *args: "Any", **kwargs: "Any") -> None:
        try:
            RECORDER.note_exit(*args, **kwargs)
        except Exception:
            pass
        self.__wrapped__(*args, **kwargs)

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.__wrapped__, name)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> "Any":
        """Pickle finds this name in the module that __module__ names."""
        return "exit"


class Recorder:
    def __init__(self) -> None:
        self.exception_path = self.crash_path = os.devnull
        self.crash_fd = -1
        self.pid = os.getpid()
        self.thread = _thread.get_ident()
        # We save this before gevent can replace it.
        self.start_thread = _thread.start_new_thread
        self.search_path = list(sys.path)
        # We keep only a flag, since the exception would keep the script's files open.
        self.has_last_value = False
        self.has_error_code = False
        # This counts the changes to the file, and raised_ms is 0 while that is empty.
        self.records = 0
        self.raised_ms = 0
        self.after_backend_error: "Callable[[], None] | None" = None

    def install(self, stem: str) -> None:
        self.exception_path = os.path.abspath(stem + ".exception")
        self.crash_path = os.path.abspath(stem + ".crash")
        # A wrapper script may have run another Python, and survived it.
        for path in self.exception_path, self.crash_path:
            try:
                os.truncate(path, 0)
            except FileNotFoundError:
                pass
        self.wrap_excepthook()
        for module in sys, builtins:
            setattr(module, "exit", WrappedExit(module))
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

    def note_exit(self, code: object = None) -> None:
        if _thread.get_ident() != self.thread:
            return
        self.has_error_code = bool(code)
        if code and sys.exc_info()[1]:
            load("caught_exception").record(self)

    def is_failing(self) -> bool:
        """At Python's exit, whether an exception or sys.exit makes that a failure."""
        return self.has_error_code or getattr(sys, "last_value", None) is not None

    def withdraw(self) -> None:
        """Forget an exception that the script has recovered from."""
        if self.raised_ms and os.getpid() == self.pid:
            self.records += 1
            self.raised_ms = 0
            try:
                os.truncate(self.exception_path, 0)
            except OSError:
                pass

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
        self, error: BaseException, trace: "TracebackType | None", is_caught: bool = False
    ) -> None:
        # Skip a KeyboardInterrupt: any import here would make Python forget to die of SIGINT.
        if os.getpid() != self.pid or isinstance(error, KeyboardInterrupt):
            return
        self.has_last_value = error is getattr(sys, "last_value", None)
        # The script's folder may hold a json.py or token.py of its own.
        scripts_path, sys.path = sys.path, self.search_path + sys.path
        try:
            self.records += 1
            # The failure dates from when we first saw it, however long the script cleans up.
            self.raised_ms = self.raised_ms or int(time.clock_gettime(time.CLOCK_MONOTONIC) * 1000)
            self.ensure_free_descriptor()
            record = describe(error, trace, self.raised_ms, is_caught)
            with open(self.exception_path, "wb") as file:
                file.write(record.encode("ascii"))
            if self.after_backend_error and any(
                    backend in summarize(error).lower() for backend in ("gloo", "nccl")):
                self.after_backend_error()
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


RECORDER = Recorder()
