"""Work out a value in the script without running it, such as Path(__file__).parent / "lib"."""
import ast
import os
import pathlib
import sys
from types import SimpleNamespace
from typing import Any, Container

# An expression may use only these attributes, none of which changes anything.
PURE_NAMES = {
    "path", "join", "dirname", "abspath", "realpath", "normpath", "expanduser", "getcwd", "pardir",
    "sep", "environ", "getenv", "get", "cpu_count", "platform", "Path", "parent", "parents",
    "resolve", "absolute", "home", "cwd", "as_posix",
}


class NotConstant(Exception):
    pass


def imported_value(name: str) -> Any:
    """Return what a name such as os.path.join stands for, if expressions may use it."""
    top, *attributes = name.split(".")
    value: Any = {"os": os, "pathlib": pathlib,
                  "sys": SimpleNamespace(path=sys.path, platform=sys.platform)}.get(top)
    if value is None or not PURE_NAMES.issuperset(attributes):
        raise NotConstant
    for attribute in attributes:
        value = getattr(value, attribute, None)
    return value


def evaluate(node: ast.expr, names: "dict[str, Any]", unknown_variables: Container[object]) -> Any:
    for each in ast.walk(node):
        if (isinstance(each, (ast.Lambda, ast.comprehension, ast.NamedExpr))
                or isinstance(each, ast.Attribute) and each.attr not in PURE_NAMES
                or isinstance(each, ast.Constant) and each.value in unknown_variables):
            raise NotConstant
    try:
        return eval(compile(ast.Expression(node), "<script>", "eval"),
                    {"__builtins__": {"str": str, "int": int}, **names})
    except Exception:
        raise NotConstant from None
