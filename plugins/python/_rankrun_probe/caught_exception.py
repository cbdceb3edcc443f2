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
    from types import CodeType

    from .failure import Recorder

CHECK_INTERVAL_SECONDS = 0.1
# An exception that no frame has handled for this long has either ended the script, or been caught.
RECOVERED_AFTER_SECONDS = 0.3
# Hydra keeps the exception aside while it runs its callbacks, and then raises it again.
KEEPS_EXCEPTION_ASIDE = "/hydra/_internal/callbacks.py"


def handled_exception(thread: int) -> "BaseException | None":
    """Return what a thread is handling in an except or finally block, on Python 3.10 and later."""
    by_thread: "dict[int, object]" = getattr(sys, "_current_exceptions", dict)()
    handled = by_thread.get(thread)
    error = handled[1] if isinstance(handled, tuple) else handled
    return error if isinstance(error, BaseException) else None


def running_code(thread: int) -> "list[CodeType]":
    """Return the code of each of a thread's frames, with the outermost last."""
    codes = []
    frame = sys._current_frames().get(thread)
    while frame:
        codes.append(frame.f_code)
        frame = frame.f_back
    return codes


def record(recorder: "Recorder") -> None:
    error = sys.exc_info()[1]
    if isinstance(error, SystemExit) and error.code:
        error = error.__context__
    if not isinstance(error, Exception) or _thread.get_ident() != recorder.thread:
        return
    recorder.record(error, error.__traceback__, is_caught=True)
    script = running_code(recorder.thread)[-1]
    try:
        recorder.start_thread(watch, (recorder, recorder.records, script))
    except RuntimeError:  # Python is exiting already.
        pass


def watch(recorder: "Recorder", number: int, script: "CodeType") -> None:
    deadline = clocks.now() + RECOVERED_AFTER_SECONDS
    while recorder.records == number:
        codes = running_code(recorder.thread)
        if not codes or codes[-1] is not script:
            return
        if handled_exception(recorder.thread) or any(
                code.co_filename.endswith(KEEPS_EXCEPTION_ASIDE) for code in codes):
            deadline = clocks.now() + RECOVERED_AFTER_SECONDS
        elif clocks.now() > deadline:
            recorder.withdraw()
        sleep(CHECK_INTERVAL_SECONDS)
