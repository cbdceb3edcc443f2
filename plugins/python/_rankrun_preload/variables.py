"""Detect imports that read a variable which differs from worker to worker.

Many modules copy all variables, only to start a program or to look for their own, so a copy
alone does not prevent preloading. During the imports, a copy gets a placeholder key for
each per-worker variable. The placeholder notes if the real name is looked up, and lets us
find a copy that is kept, which each worker then updates.
"""
import contextlib
import gc
import os
import weakref
from typing import Any, Callable, Iterator

from . import known_modules
from .request import CannotPreload, Worker
from .watcher import Hazard, Importers, Watcher, replaced, running_module

# With this, torch.cuda.is_available() does not start the driver.
NVML_CUDA_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"
# sitecustomize has already taken the preloader's own folder out of these.
PROBE_PATH_VARIABLES = {"PYTHONPATH", "RANKRUN_PROBE_EMPTY_PATH"}
ALWAYS_PER_WORKER = """
    RANK LOCAL_RANK GROUP_RANK ROLE_RANK ROLE_NAME MASTER_ADDR MASTER_PORT
    WORLD_SIZE LOCAL_WORLD_SIZE GROUP_WORLD_SIZE ROLE_WORLD_SIZE
    TORCHELASTIC_RUN_ID TORCHELASTIC_RESTART_COUNT TORCHELASTIC_MAX_RESTARTS
    TORCHELASTIC_ERROR_FILE TORCHELASTIC_USE_AGENT_STORE""".split()
PER_WORKER = ALWAYS_PER_WORKER + """
    PMI_RANK PMI_SIZE DMLC_TASK_ID DMLC_NUM_WORKER DMLC_TRACKER_URI DMLC_TRACKER_PORT""".split()
PLACEHOLDER_SUFFIX = "_UNKNOWN_WHILE_PRELOADING"


class Placeholder(str):
    """A key with the hash of the real name, so that a dict compares the two in a look-up."""

    note_read: "Callable[[str], None]"

    @property
    def real_name(self) -> str:
        return self[:-len(PLACEHOLDER_SUFFIX)]

    def __hash__(self) -> int:
        return hash(self.real_name)

    def __eq__(self, other: object) -> bool:
        if type(other) is str and other == self.real_name:
            self.note_read(other)
        return str.__eq__(self, other)

    def __deepcopy__(self, memo: object) -> "Placeholder":
        return self


def apply_changes(env: Any, changes: "dict[str, str | None]") -> None:
    for name, value in changes.items():
        if value is None:
            env.pop(name, None)
        else:
            env[name] = value


class Variables:
    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        # Each name that has been read, and the first module to do so.
        self.read: "dict[str, str]" = {}
        # The names that the current import has set.
        self.changed: "list[str]" = []
        # What the script does to its variables before some of the imports.
        self.hidden: "set[str]" = set()
        self.before_script: "dict[str, str | None]" = {}
        # Each time that a module has listed the variables, and the placeholders that it got.
        self.listings: "list[tuple[Importers, list[weakref.ref[Placeholder]]]]" = []
        # Each kept copy, with the per-worker names that it would have had, or None for all.
        self.copies: "list[tuple[dict[str, str], list[str] | None]]" = []
        self.added = {name + PLACEHOLDER_SUFFIX: "" for name in PER_WORKER}
        if NVML_CUDA_CHECK not in os.environ:
            self.added[NVML_CUDA_CHECK] = "1"

    def note_read(self, name: str) -> None:
        importers = self.watcher.importers
        if not importers:
            return
        if name in self.hidden:
            self.watcher.add_hazard(f"reads {name}, which the script sets")
        elif name not in ALWAYS_PER_WORKER:
            self.read.setdefault(name, importers[-1])
        elif running_module() not in known_modules.RENEWED:
            self.watcher.add_hazard(f"reads {name} before the workers have theirs")

    def note_change(self, name: str) -> None:
        self.changed.append(name)
        # A worker runs the script's line again, but not the import that came after it.
        if name in self.hidden or name in self.before_script:
            self.watcher.add_hazard(f"changes {name}, which the script sets")

    def set_as_script_does(self, name: str, value: "str | None") -> None:
        self.before_script.setdefault(name, os.environ.get(name))
        self.hidden.discard(name)
        apply_changes(os.environ, {name: value})

    def make_placeholders(self) -> "dict[str, Placeholder]":
        placeholders = {}
        for name in PER_WORKER:
            placeholder = Placeholder(name + PLACEHOLDER_SUFFIX)
            placeholder.note_read = self.note_read
            placeholders[name + PLACEHOLDER_SUFFIX] = placeholder
        self.listings.append(
            (self.watcher.importers, [weakref.ref(each) for each in placeholders.values()]))
        return placeholders

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        environ: Any = type(os.environ)
        look_up, iterate, assign = environ.__getitem__, environ.__iter__, environ.__setitem__

        def note(env: Any, name: Any) -> Any:
            if type(name) is not Placeholder:
                self.note_read(os.fsdecode(name))
            return look_up(env, name)

        def iterate_with_placeholders(env: Any) -> Iterator[Any]:
            placeholders = self.make_placeholders()
            for name in iterate(env):
                # Hide a RANK and the like that the launcher has inherited: it is not the
                # worker's.
                if name not in PER_WORKER:
                    yield placeholders.get(name, name)

        def note_assignment(env: Any, name: Any, value: Any) -> None:
            if self.watcher.importers and type(name) is not Placeholder and (
                    name not in iterate(env) or look_up(env, name) != value):
                self.note_change(os.fsdecode(name))
            assign(env, name, value)

        os.environ.update(self.added)
        environ.__getitem__, environ.__iter__ = note, iterate_with_placeholders
        with replaced(environ, "__setitem__", note_assignment):
            yield
        environ.__getitem__, environ.__iter__ = look_up, iterate
        # The script sets its variables again, and may first look at what they were.
        apply_changes(os.environ, {**self.before_script, **dict.fromkeys(self.added)})

    def live_placeholders(self) -> "list[Placeholder]":
        return [live for _, listed in self.listings for live in (each() for each in listed)
                if live is not None]

    def note_imports(self) -> None:
        self.find_copies()
        self.watcher.hazards += [
            Hazard(importers, "lists the variables before the workers have theirs")
            for importers, listed in self.listings if all(each() is not None for each in listed)]

    def find_copies(self) -> None:
        placeholders = self.live_placeholders()
        for found in gc.get_referrers(*placeholders) if placeholders else []:
            held = ([key for key in found if type(key) is Placeholder]
                    if isinstance(found, dict) else [])
            for placeholder in held:
                del found[placeholder]
            if len(held) == len(PER_WORKER):
                apply_changes(found, dict.fromkeys(self.added))
                self.copies.append((found, None))
            elif held:
                self.copies.append((found, [placeholder.real_name for placeholder in held]))

    def check(self, worker: Worker) -> None:
        stale = {*self.read} & {*worker.changes} - PROBE_PATH_VARIABLES - {*self.before_script}
        if stale:
            raise CannotPreload(
                f"{self.read[min(stale)]} reads {min(stale)} before the workers have theirs")

    def apply(self, worker: Worker) -> None:
        changes = {name: value for name, value in worker.changes.items()
                   if name not in PROBE_PATH_VARIABLES}
        apply_changes(os.environ, changes)
        # In a fresh interpreter the probe removes its variables before any module copies them.
        everything = [name for name in [*changes, *PER_WORKER]
                      if not name.startswith("RANKRUN_PROBE")]
        for copy, names in self.copies:
            apply_changes(copy, {name: os.environ.get(name) for name in names or everything})
