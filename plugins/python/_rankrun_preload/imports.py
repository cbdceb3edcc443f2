"""Carry out the steps, and note what a worker must know about them."""
import contextlib
import os
import sys
from typing import Iterator

from . import heap
from .fast_exit import FastExit
from .files import Files
from .seeds import Seeds
from .steps import ADD_TO_PATH, HIDE_VARIABLE, IMPORT, SET_VARIABLE, Step
from .threads import Threads
from .variables import Variables
from .watcher import Watcher


def scripts_folder(runs_path: bool) -> "str | None":
    """Return the folder that Python will put first on sys.path after sitecustomize has run."""
    program = sys.argv[0]
    if runs_path or getattr(sys.flags, "safe_path", False):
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
    """If watcher.hazards is not empty afterwards, no worker may be forked from this process."""

    def __init__(self, steps: "list[Step]", unsafe: "list[str]") -> None:
        self.modules = [step.name for step in steps if step.kind == IMPORT]
        self.argument_count = len(sys.argv) - 1
        self.watcher = Watcher(unsafe)
        self.variables = Variables(self.watcher)
        self.seeds = Seeds(self.watcher)
        self.files = Files(self.watcher)
        # The modules that each step has loaded, as far as watcher.finished lists them.
        self.loaded: "list[list[str]]" = []
        # The variables that each step has set.
        self.changed: "list[list[str]]" = []
        self.added_to_path: "list[str]" = []
        threads = Threads(self.watcher)
        fast_exit = FastExit(self.modules)
        cpus = os.sched_getaffinity(0)
        with heap.collected_once(), self.watcher.watching(), self.files.watching():
            with self.variables.watching(), self.seeds.watching():
                for step in steps:
                    self.run(step)
        # The script adds these again.
        sys.path[:] = [folder for folder in sys.path if folder not in self.added_to_path]
        self.pinned = os.sched_getaffinity(0) != cpus
        self.files.note_imports()
        self.variables.note_imports()
        self.seeds.note_imports()
        threads.note_imports()
        if not self.watcher.hazards:
            fast_exit.note_imports()
            heap.freeze()

    def run(self, step: Step) -> None:
        if step.kind == IMPORT:
            self.run_import(step)
        elif step.kind == SET_VARIABLE:
            self.variables.set_as_script_does(step.name, step.value)
        elif step.kind == HIDE_VARIABLE:
            self.variables.hidden.add(step.name)
        elif step.kind == ADD_TO_PATH and step.name not in sys.path:
            self.added_to_path.append(step.name)
            sys.path.insert(0 if step.is_first else len(sys.path), step.name)
        self.loaded.append(self.watcher.finished[:])
        self.watcher.finished.clear()
        self.changed.append(self.variables.changed[:])
        self.variables.changed.clear()

    def run_import(self, step: Step) -> None:
        """With the items, a lazy package such as Transformers loads the modules that have them."""
        self.watcher.refuses_users_code = not step.is_named_by_user
        with self.watcher.importing(step.name):
            try:
                __import__(step.name, fromlist=step.items)
            except BaseException as error:
                first_line = str(error).partition("\n")[0]
                self.watcher.add_hazard(f"raises {type(error).__name__}: {first_line}")
