"""Follow the imports, so that what is unsafe to fork can be blamed on the module that did it."""
import contextlib
import importlib
import sys
from importlib.machinery import ModuleSpec
from types import FrameType
from typing import Any, Callable, Iterator, NamedTuple, Tuple

from .locations import is_standard, is_users, location_of

# The modules whose imports have begun and not ended, the outermost first.
Importers = Tuple[str, ...]
NEEDS_UNSAFE_MODULE = "needs a module that is not preloaded"


class Hazard(NamedTuple):
    """Something that a module has done, and that each worker must do for itself."""

    importers: Importers
    deed: str


@contextlib.contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    yield
    if getattr(owner, name) is value:
        setattr(owner, name, original)


def running_module() -> str:
    """Return the module whose top level is running, which may be of the standard library."""
    frame: "FrameType | None" = sys._getframe(1)
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")) if frame else ""


def package_of(module: str) -> str:
    return module.partition(".")[0]


class LeftToWorkers(BaseException):
    """Ends an import that must not happen here. Few modules catch a BaseException."""


class Watcher:
    def __init__(self, unsafe: "list[str]") -> None:
        """unsafe lists the modules that an earlier try has found to be so."""
        self.unsafe = unsafe
        self.importers: Importers = ()
        self.hazards: "list[Hazard]" = []
        self.refuses_users_code = False
        # Each module that has been imported from another package, as its import has ended.
        self.finished: "list[str]" = []
        # These look for what no hook reports, whenever control passes to another package.
        self.samplers: "list[Callable[[], None]]" = []

    def add_hazard(self, deed: str) -> None:
        self.hazards.append(Hazard(self.importers, deed))

    @contextlib.contextmanager
    def importing(self, module: str) -> Iterator[None]:
        outer = self.importers
        is_other_package = not outer or package_of(outer[-1]) != package_of(module)
        samplers = self.samplers if is_other_package else []
        for sample in samplers:
            sample()
        self.importers += (module,)
        try:
            yield
            if is_other_package:
                self.finished.append(module)
        finally:
            for sample in samplers:
                sample()
            self.importers = outer

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Every import ends in _load_unlocked, once for each module and after its package's."""
        bootstrap = getattr(importlib, "_bootstrap")
        load = bootstrap._load_unlocked

        def watched_load(spec: ModuleSpec) -> Any:
            location = location_of(spec)
            if is_standard(location):
                return load(spec)
            if self.refuses_users_code and is_users(location) and spec.origin:
                self.add_hazard(f"imports your own module {spec.name}")
                raise LeftToWorkers
            if spec.name in self.unsafe:
                self.add_hazard(NEEDS_UNSAFE_MODULE)
                raise LeftToWorkers
            with self.importing(spec.name):
                return load(spec)

        with replaced(bootstrap, "_load_unlocked", watched_load):
            yield
