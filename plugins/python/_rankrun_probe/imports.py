"""Act when the script imports a module, without importing it ourselves."""
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.abc import Loader
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Callable, Sequence

    Action = Callable[[ModuleType], object]

FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


class PostImportLoader:
    """Runs an action once a module is loaded.

    A script that calls find_spec gets this object, so it must pass for the real loader.
    """

    def __init__(self, loader: "Loader", action: "Action") -> None:
        self.loader = loader
        self.action = action

    def __getattribute__(self, name: str) -> "Any":
        if name in ("loader", "action", "exec_module"):
            return object.__getattribute__(self, name)
        return getattr(self.loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        module.__loader__ = self.loader
        if module.__spec__:
            module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        try:
            self.action(module)
        except Exception:
            pass


class PostImportFinder:
    def __init__(self) -> None:
        self.actions: "dict[str, Action]" = {}
        self.searching: "set[str]" = set()

    def find_spec(
        self,
        name: str,
        path: "Sequence[str] | None",
        target: "ModuleType | None" = None,
    ) -> "ModuleSpec | None":
        if name not in self.actions or name in self.searching:
            return None
        # Another import hook may ask all the finders in turn, as this does.
        self.searching.add(name)
        try:
            spec = find_elsewhere(name, path, target)
        finally:
            self.searching.remove(name)
        if spec and spec.loader and hasattr(spec.loader, "exec_module"):
            loader: "Any" = PostImportLoader(spec.loader, self.actions[name])
            spec.loader = loader
        return spec


class RankrunFinder:
    """Puts our folder on sys.path only for a script that imports rankrun.

    From there, multiprocessing hands it on to the children that it spawns. Our copy of the
    module goes before one that pip has installed, which may be for another release's launcher.
    """

    def find_spec(
        self,
        name: str,
        path: "Sequence[str] | None",
        target: "ModuleType | None" = None,
    ) -> "ModuleSpec | None":
        if name != "rankrun":
            return None
        from importlib.machinery import PathFinder

        installed = next(filter(has_installed_module, sys.path), None)
        if FOLDER not in sys.path:
            sys.path.insert(len(sys.path) if installed is None else sys.path.index(installed),
                            FOLDER)
        spec = PathFinder.find_spec(name)
        # Only the installed copy has the __main__.py for python -m rankrun.
        if installed is not None and spec and spec.submodule_search_locations:
            spec.submodule_search_locations.append(os.path.join(installed, name))
        return spec


def has_installed_module(folder: str) -> bool:
    return all(os.path.exists(os.path.join(str(folder), "rankrun", name))
               for name in ("_call.py", "__main__.py"))


def find_elsewhere(
    name: str, path: "Sequence[str] | None", target: "ModuleType | None"
) -> "ModuleSpec | None":
    for finder in sys.meta_path:
        if hasattr(finder, "find_spec"):
            spec = finder.find_spec(name, path, target)
            if spec:
                return spec
    return None


FINDER = PostImportFinder()


def when_imported(name: str, action: "Action") -> None:
    if name in sys.modules:
        action(sys.modules[name])
        return
    FINDER.actions[name] = action
    if FINDER not in sys.meta_path:
        sys.meta_path.insert(0, FINDER)


def make_rankrun_importable() -> None:
    """Our finder goes first, or else a folder named rankrun would be taken for the module."""
    sys.meta_path.insert(0, RankrunFinder())


def load(name: str) -> "Any":
    """Import a part of the probe."""
    __import__(f"{__package__}.{name}")
    return sys.modules[f"{__package__}.{name}"]
