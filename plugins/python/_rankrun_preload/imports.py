"""Import the user's modules, and note what a worker must know about that."""
import contextlib
import os
import sys
from typing import Iterator

from . import heap
from .fast_exit import FastExit
from .files import Files
from .request import CannotPreload
from .seeds import Seeds
from .variables import Variables


def scripts_folder() -> "str | None":
    """Return the folder that Python will put first on sys.path after sitecustomize has run."""
    program = sys.argv[0]
    if os.environ.pop("RANKRUN_PRELOAD_RUN_PATH", None) or getattr(sys.flags, "safe_path", False):
        return None
    if program in ("-c", "-m"):
        return os.getcwd() if program == "-m" else ""
    path = os.path.realpath(program)
    return path if os.path.isdir(path) else os.path.dirname(path)


@contextlib.contextmanager
def first_on_path(folder: "str | None") -> Iterator[None]:
    if folder is not None:
        sys.path.insert(0, folder)
    yield
    if folder is not None and folder in sys.path:
        sys.path.remove(folder)


class Imports:
    def __init__(self, modules: "list[str]") -> None:
        self.modules = modules
        self.argument_count = len(sys.argv) - 1
        self.variables = Variables()
        self.seeds = Seeds()
        self.files = Files()
        fast_exit = FastExit(modules)
        cpus = os.sched_getaffinity(0)
        with first_on_path(scripts_folder()), heap.collected_once():
            with self.variables.watching(), self.seeds.watching():
                for module in modules:
                    load(module)
        self.pinned = os.sched_getaffinity(0) != cpus
        self.files.note_imports()
        self.variables.note_imports()
        self.seeds.note_imports()
        fast_exit.note_imports(self.files)
        heap.freeze()


def load(module: str) -> None:
    try:
        __import__(module)
    except BaseException as error:
        raise CannotPreload(f"importing {module} raised {type(error).__name__}: {error}")
