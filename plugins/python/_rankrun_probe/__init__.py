"""The probe: the code that rankrun runs inside each Python worker.

Nothing here may make the script fail. At start-up the probe imports only what Python has
built in or loaded already, since anything else costs time and could hide a module of the
user's. That is why annotations are quoted. The probe has no cached bytecode, so its own
modules too are loaded only when they are needed.
"""
import os
import sys

from .imports import load, make_rankrun_importable, when_imported


def serve_breakpoints() -> None:
    """Leave breakpoint() alone if the user has a terminal, or has chosen a debugger."""
    original = sys.breakpointhook
    if os.environ.get("PYTHONBREAKPOINT") or os.isatty(0) or original != sys.__breakpointhook__:
        return
    # The script may change its variables, and this module reads one.
    load("link")

    def hook(*args: object, **kwargs: object) -> object:
        if os.environ.get("PYTHONBREAKPOINT"):
            return original(*args, **kwargs)
        frame = sys._getframe(1)
        debugger = load("debugger").BREAKPOINTS.wait_for_user(frame)
        return debugger and debugger.set_trace(frame)

    sys.breakpointhook = hook


def start(stem: str, store_port: "str | None") -> None:
    timing = os.environ.pop("RANKRUN_PROBE_TIMING", None)
    collectives = os.environ.pop("RANKRUN_PROBE_COLLECTIVES", "off")
    may_debug = os.environ.pop("RANKRUN_PROBE_DEBUG", None)
    port = store_port or os.environ.get("MASTER_PORT")
    try:
        make_rankrun_importable()
        if os.environ.get("RANKRUN_PROBE_XGBOOST"):
            when_imported("xgboost.collective", load("xgboost").patch)
        if os.environ.pop("RANKRUN_PROBE_OFF", None):
            return
        if may_debug:
            serve_breakpoints()
        if port and os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True":
            when_imported("torch.distributed.rendezvous",
                          lambda module: load("custom_store_port").patch(module, port))
        try:
            load("failure").RECORDER.install(stem)
        except OSError:  # a full disk
            pass
        if os.environ.pop("RANKRUN_PROBE_FRAMEWORKS", None):
            load("frameworks").watch_imports()
        if timing:
            stack_dumper = load("stack_dump").StackDumper()
            when_imported("torch", lambda torch: load("hooks").Hooks(
                stack_dumper, timing, collectives).install(torch))
    except Exception:
        pass
