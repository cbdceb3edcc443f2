"""Find and parse the user's own modules, without importing them."""
import ast
import contextlib
import importlib.util
import os
import warnings
from typing import Any

from .locations import location_of


class SourceFile:
    """One file of the user's, and what its names stand for at the statement that is read."""

    def __init__(self, module: str, path: str, code: "str | None" = None) -> None:
        self.module, self.path = module, path
        self.package = module if path.endswith("/__init__.py") else module.rpartition(".")[0]
        self.imported: "dict[str, str]" = {}
        self.assigned: "set[str]" = set()
        self.constants: "dict[str, Any]" = {
            "__name__": module, "__file__": os.path.abspath(path), "TYPE_CHECKING": False}
        self.tree = parse(path, code)

    def full_name(self, node: ast.AST) -> str:
        """Return a name such as os.environ.update, whatever the file has imported it as."""
        if isinstance(node, ast.Attribute):
            return f"{self.full_name(node.value)}.{node.attr}"
        if isinstance(node, ast.Name):
            return self.imported.get(node.id, f"{self.module}.{node.id}")
        return "?"


def root_of(node: ast.AST) -> ast.AST:
    """Return the a of a.b[0].c."""
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        node = node.value
    return node


def parse(path: str, code: "str | None") -> ast.Module:
    """Python itself will report a file that is missing or broken, so it counts as empty."""
    with contextlib.suppress(OSError, SyntaxError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if code is not None:
            return ast.parse(code)
        # Reading from a pipe would take the script away from Python.
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return ast.parse(file.read())
    return ast.parse("")


def locate_package(name: str) -> "str | None":
    """Return the location of a name without dots. Finding it runs none of its code."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    return location_of(spec) if spec else None


def locate_modules(name: str) -> "list[tuple[str, str]]":
    """Return the name and the file of each module that importing the name would run."""
    module, *parts = name.split(".")
    path = locate_package(module)
    found = [(module, path)] if path else []
    for part in parts:
        if not path or not (path.endswith("/__init__.py") or os.path.isdir(path)):
            break
        stem = os.path.join(path if os.path.isdir(path) else os.path.dirname(path), part)
        choices = f"{stem}/__init__.py", f"{stem}.py", stem
        path = next((choice for choice in choices if os.path.exists(choice)), None)
        module += f".{part}"
        found += [(module, path)] if path else []
    return found
