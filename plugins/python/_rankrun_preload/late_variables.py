"""Warn when a script sets a variable for an import that has already happened."""
import os
import sys
from typing import Any

from .imports import Imports

# Libraries read these in C, where variables.py cannot see it.
READ_IN_C = (
    "OMP_", "MKL_", "KMP_", "OPENBLAS_",
    "TORCH_CPP_LOG_LEVEL", "TORCH_DISTRIBUTED_DEBUG", "TORCH_SHOW_CPP_STACKTRACES",
)


def is_above_imports(modules: "list[str]") -> bool:
    """Whether the caller is a script's top level, and has none of the modules yet."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
        frame = frame.f_back
    names = frame.f_globals
    return (
        frame.f_code.co_name == "<module>"
        and names.get("__name__") == "__main__"
        and not any(module.partition(".")[0] in names for module in modules)
    )


def watch(imports: Imports) -> None:
    putenv = os.putenv

    def warn_and_put(name: Any, value: Any) -> None:
        putenv(name, value)
        text = os.fsdecode(name)
        if (
            (text in imports.variables.read or text.startswith(READ_IN_C))
            and text not in imports.variables.before_script
            and text not in imports.variables.hidden
            and os.environ.get(text) != os.fsdecode(value)
            and is_above_imports(imports.modules)
        ):
            print(
                f"rankrun: warning: the script sets {text} too late for the modules"
                " of --preload; set it before rankrun starts",
                file=sys.stderr,
            )

    setattr(os, "putenv", warn_and_put)
