"""Give XGBoost the tracker's address, which it reads from no variable."""
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any


def missing_arguments(given: "dict[str, Any]") -> "dict[str, Any]":
    named = {name.lower(): value for name, value in given.items() if value is not None}
    if "dmlc_tracker_uri" in named or named.get("dmlc_communicator", "rabit") != "rabit":
        return {}
    try:
        defaults = {
            "dmlc_tracker_uri": os.environ["DMLC_TRACKER_URI"],
            "dmlc_tracker_port": int(os.environ["DMLC_TRACKER_PORT"]),
            # XGBoost's own tracker sorts these as text.
            "dmlc_task_id": os.environ["DMLC_TASK_ID"].zfill(len(os.environ["DMLC_NUM_WORKER"])),
        }
    except (KeyError, ValueError):
        return {}
    return {name: value for name, value in defaults.items() if name not in named}


def patch(module: "ModuleType") -> None:
    import functools  # XGBoost has loaded it by now.

    original = module.init

    @functools.wraps(original)
    def init(**given: "Any") -> None:
        original(**{**given, **missing_arguments(given)})

    setattr(module, "init", init)
