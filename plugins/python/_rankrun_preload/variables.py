"""What the imports learn of the variables, before the workers have theirs.

Many modules copy all variables, only to start a program or to look for their own.
So a copy is no fault. It holds a decoy for each variable of a worker's, which
tells if that one is looked up, and leads to the copy if that is kept.
"""
import contextlib
import gc
import os
import weakref
from typing import Any, Iterator

from .request import Unfit, Worker

# With this, torch.cuda.is_available() does not start the driver.
GENTLE_CUDA_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"
# sitecustomize has already taken the preloader's own folder out of these.
PROBE_PATH_VARIABLES = {"PYTHONPATH", "RANKRUN_PROBE_EMPTY_PATH"}
WORKERS_OWN = """
    RANK LOCAL_RANK GROUP_RANK ROLE_RANK ROLE_NAME MASTER_ADDR MASTER_PORT
    WORLD_SIZE LOCAL_WORLD_SIZE GROUP_WORLD_SIZE ROLE_WORLD_SIZE
    TORCHELASTIC_RUN_ID TORCHELASTIC_RESTART_COUNT TORCHELASTIC_MAX_RESTARTS
    TORCHELASTIC_ERROR_FILE TORCHELASTIC_USE_AGENT_STORE PMI_RANK PMI_SIZE
    DMLC_TASK_ID DMLC_NUM_WORKER DMLC_TRACKER_URI DMLC_TRACKER_PORT""".split()
DECOY_SUFFIX = "_UNKNOWN_WHILE_PRELOADING"

sought_in_copies: "set[str]" = set()


class Decoy(str):
    """It has the hash of the real name, so a dict compares it with that."""

    @property
    def real_name(self) -> str:
        return self[:-len(DECOY_SUFFIX)]

    def __hash__(self) -> int:
        return hash(self.real_name)

    def __eq__(self, other: object) -> bool:
        if type(other) is str and other == self.real_name:
            sought_in_copies.add(other)
        return str.__eq__(self, other)

    def __deepcopy__(self, memo: object) -> "Decoy":
        return self


def apply_changes(env: Any, changes: "dict[str, str | None]") -> None:
    for name, value in changes.items():
        if value is None:
            env.pop(name, None)
        else:
            env[name] = value


class Variables:
    def __init__(self) -> None:
        self.read: "set[str]" = set()
        self.decoys: "list[weakref.ref[Decoy]]" = []
        # With the names that each would have had, or None for all.
        self.copies: "list[tuple[dict[str, str], list[str] | None]]" = []
        self.added = {name + DECOY_SUFFIX: "" for name in WORKERS_OWN}
        if GENTLE_CUDA_CHECK not in os.environ:
            self.added[GENTLE_CUDA_CHECK] = "1"

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        environ: Any = type(os.environ)
        look_up, iterate = environ.__getitem__, environ.__iter__
        decoys = {name + DECOY_SUFFIX: Decoy(name + DECOY_SUFFIX) for name in WORKERS_OWN}
        self.decoys = [weakref.ref(decoy) for decoy in decoys.values()]

        def note(env: Any, name: Any) -> Any:
            if type(name) is not Decoy:
                self.read.add(os.fsdecode(name))
            return look_up(env, name)

        def iterate_with_decoys(env: Any) -> Iterator[Any]:
            for name in iterate(env):
                # A RANK of the launcher's own is not the worker's.
                if name not in WORKERS_OWN:
                    yield decoys.get(name, name)

        os.environ.update(self.added)
        environ.__getitem__, environ.__iter__ = note, iterate_with_decoys
        yield
        environ.__getitem__, environ.__iter__ = look_up, iterate
        apply_changes(os.environ, dict.fromkeys(self.added))
        decoys.clear()

    def live_decoys(self) -> "list[Decoy]":
        return [decoy for decoy in (each() for each in self.decoys) if decoy is not None]

    def note_imports(self) -> None:
        self.find_copies()
        if len(self.live_decoys()) == len(WORKERS_OWN):
            raise Unfit("a module has listed the variables before the workers had theirs")

    def find_copies(self) -> None:
        decoys = self.live_decoys()
        for found in gc.get_referrers(*decoys) if decoys else []:
            held = [key for key in found if type(key) is Decoy] if isinstance(found, dict) else []
            for decoy in held:
                del found[decoy]
            if len(held) == len(WORKERS_OWN):
                apply_changes(found, dict.fromkeys(self.added))
                self.copies.append((found, None))
            elif held:
                self.copies.append((found, [decoy.real_name for decoy in held]))

    def check(self, worker: Worker) -> None:
        stale = self.read & {*worker.changes} | sought_in_copies & {*worker.env}
        stale -= PROBE_PATH_VARIABLES
        if stale:
            raise Unfit(f"a module read {min(stale)} before the workers had theirs")

    def give(self, worker: Worker) -> None:
        changes = {name: value for name, value in worker.changes.items()
                   if name not in PROBE_PATH_VARIABLES}
        apply_changes(os.environ, changes)
        # The probe takes its own before a fresh interpreter imports anything.
        everything = [name for name in [*changes, *WORKERS_OWN]
                      if not name.startswith("RANKRUN_PROBE")]
        for copy, names in self.copies:
            apply_changes(copy, {name: os.environ.get(name) for name in names or everything})
