"""Tell installed packages from the standard library and from the user's own code."""
import os
from importlib.machinery import ModuleSpec

STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def is_installed(path: str) -> bool:
    """An editable install stays outside site-packages, and so counts as the user's own."""
    return "-packages/" in path


def is_standard(path: str) -> bool:
    return not is_installed(path) and (path.startswith(STANDARD_LIBRARY) or os.sep not in path)


def is_users(path: str) -> bool:
    return not is_installed(path) and not is_standard(path)


def location_of(spec: ModuleSpec) -> str:
    """Return the module's file, a namespace package's folder, or a word such as "built-in"."""
    return spec.origin or [*(spec.submodule_search_locations or []), ""][0]
