"""What rankrun does inside a Python worker.

Nothing here may fail the script. At start-up it imports only what Python has
built in or loaded already, since anything else costs time and could hide a
module of the user's. That is why annotations are quoted.
"""
import os

from . import failure, hooks, imports, own_port, stacks, xgboost


def start(stem: str, store_port: "str | None") -> None:
    timing = os.environ.pop("RANKRUN_PROBE_TIMING", None)
    try:
        imports.offer_module()
        xgboost.install()
        if os.environ.pop("RANKRUN_PROBE_OFF", None):
            return
        own_port.install(store_port)
        failure.Recorder(stem).install()
        if timing:
            hooks.Hooks(stacks.Offer(os.environ["RANKRUN_SOCKET"]), timing)
    except Exception:
        pass
