"""Record an exception that the script has caught, in case it is why the worker fails.

There are two moments at which a script that is failing shows its exception: when it destroys
its process group, which makes the other ranks fail, and when it calls sys.exit, as Hydra does.
The script may also recover from either, so a thread withdraws the record if it goes on.
"""
import _thread
import sys
from time import sleep

from . import clocks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .failure import Recorder

CHECK_INTERVAL_SECONDS = 0.1
# A SystemExit that no frame handles has either ended the script, or been caught.
AFTER_EXIT_SECONDS = 0.3
# Hydra keeps the exception aside while it runs its callbacks, and then raises it again.
AFTER_DESTROY_SECONDS = 30


def handled_exception(thread: int) -> "BaseException | None":
    """Return what a thread is handling in an except or finally block, on Python 3.10 and later."""
    by_thread: "dict[int, object]" = getattr(sys, "_current_exceptions", dict)()
    handled = by_thread.get(thread)
    error = handled[1] if isinstance(handled, tuple) else handled
    return error if isinstance(error, BaseException) else None


def outermost_code(thread: int) -> object:
    frame = sys._current_frames().get(thread)
    while frame and frame.f_back:
        frame = frame.f_back
    return frame and frame.f_code


def record(recorder: "Recorder", patience_seconds: float) -> None:
    """patience_seconds is how long the script may run on without handling any exception."""
    error = sys.exc_info()[1]
    if isinstance(error, SystemExit) and error.code:
        error = error.__context__
    if not isinstance(error, Exception) or _thread.get_ident() != recorder.thread:
        return
    recorder.record(error, error.__traceback__, is_caught=True)
    script = outermost_code(recorder.thread)
    try:
        recorder.start_thread(watch, (recorder, recorder.records, script, patience_seconds))
    except RuntimeError:  # Python is exiting already.
        pass


def watch(recorder: "Recorder", number: int, script: object, patience_seconds: float) -> None:
    deadline = clocks.now() + patience_seconds
    while recorder.records == number and outermost_code(recorder.thread) is script:
        if handled_exception(recorder.thread):
            deadline = clocks.now() + patience_seconds
        elif clocks.now() > deadline:
            recorder.withdraw()
        sleep(CHECK_INTERVAL_SECONDS)


def note_exit(recorder: "Recorder") -> None:
    record(recorder, AFTER_EXIT_SECONDS)


def note_destroyed_group(recorder: "Recorder") -> None:
    record(recorder, AFTER_DESTROY_SECONDS)
