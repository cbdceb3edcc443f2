"""Warn when a script sets a variable for an import that has already happened."""
import dis
import os
import sys
from types import FrameType
from typing import Any

from .imports import Imports
from .locations import is_installed

# Libraries read these in C, where variables.py cannot see it.
READ_IN_C = (
    "OMP_", "MKL_", "KMP_", "OPENBLAS_",
    "TORCH_CPP_LOG_LEVEL", "TORCH_DISTRIBUTED_DEBUG", "TORCH_SHOW_CPP_STACKTRACES",
)


def imports_follow(frame: FrameType, modules: "list[str]") -> bool:
    packages = {module.partition(".")[0] for module in modules}
    return any(each.opname == "IMPORT_NAME" and each.offset > frame.f_lasti
               and each.argval.partition(".")[0] in packages
               for each in dis.get_instructions(frame.f_code))


def is_above_imports(modules: "list[str]") -> bool:
    """Whether the top level of the script, or of a module of its own, has yet to import one."""
    frame: "FrameType | None" = sys._getframe(2)
    while frame:
        code = frame.f_code
        if (code.co_name == "<module>" and not is_installed(code.co_filename)
                and imports_follow(frame, modules)):
            return True
        frame = frame.f_back
    return False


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
