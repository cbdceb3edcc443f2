"""Start the preloader again without the modules that are unsafe to fork.

An import cannot be undone, so we execute Python anew. A module that was importing the unsafe
one must go too. But the other packages that it had imported by then are still preloaded.
The next try refuses the unsafe modules, and so finds all the others that need them.
"""
import atexit
import json
import os
import sys
from importlib.machinery import PathFinder
from typing import NoReturn

from . import PID_VARIABLE, read_proc_list
from .files import open_files
from .imports import Imports
from .request import CannotPreload
from .steps import HIDE_VARIABLE, IMPORT, Step, is_within
from .watcher import NEEDS_UNSAFE_MODULE, Hazard, package_of

STATE_VARIABLE = "RANKRUN_PRELOAD_RETRY"
MAX_TRIES = 5


def describe(hazard: Hazard) -> str:
    *outer, module = hazard.importers
    others = [name for name in dict.fromkeys(map(package_of, outer)) if name != package_of(module)]
    return (f"importing {module} {hazard.deed}"
            + (f", and {', '.join(others)} cannot be imported without it" if others else ""))


def explain(hazards: "list[Hazard]") -> "list[str]":
    """Give only the first hazard of each step, since its import may have failed just for that."""
    first: "dict[str, Hazard]" = {}
    for hazard in hazards:
        first.setdefault(package_of(hazard.importers[0]), hazard)
    followers = [name for name, hazard in first.items() if hazard.deed == NEEDS_UNSAFE_MODULE]
    reasons = [describe(hazard) for name, hazard in first.items() if name not in followers]
    return reasons + [f"importing {', '.join(followers)} {NEEDS_UNSAFE_MODULE}"] * bool(followers)


def steps_without(unsafe: "set[str]", steps: "list[Step]", imports: Imports) -> "list[Step]":
    def is_safe(module: str) -> bool:
        return not any(is_within(module, name) for name in unsafe)

    kept = []
    for step, loaded, changed in zip(steps, imports.loaded, imports.changed):
        if step.kind != IMPORT or is_safe(step.name):
            kept.append(step)
        else:
            # A package may have imported its own copies of others, which only it can find.
            kept += [step._replace(name=module, items=()) for module in loaded
                     if is_safe(module) and PathFinder.find_spec(package_of(module))]
            # The later imports would no longer see what this one sets.
            kept += [Step(HIDE_VARIABLE, name) for name in changed]
    return kept


class Retry:
    """Create this before the imports, which may change what it notes."""

    def __init__(self, control: int) -> None:
        self.arguments, self.folder = read_proc_list("cmdline"), os.getcwd()
        self.env = dict(entry.partition(b"=")[::2] for entry in read_proc_list("environ"))
        self.descriptors, self.control = {*open_files()}, control
        state = json.loads(os.environ.pop(STATE_VARIABLE, "{}"))
        self.tries: int = state.get("tries", 1)
        self.warnings: "list[str]" = state.get("warnings", [])
        self.reasons: "list[str]" = state.get("reasons", [])
        self.unsafe: "list[str]" = state.get("unsafe", [])
        # This is None in the first try.
        self.steps = state.get("steps") and [Step(*fields) for fields in state["steps"]]

    def start_again(self, steps: "list[Step]", imports: Imports) -> NoReturn:
        hazards = imports.watcher.hazards
        unsafe = {*self.unsafe, *(name for hazard in hazards for name in hazard.importers)}
        steps = steps_without(unsafe, steps, imports)
        atexit._run_exitfuncs()
        imports.files.remove_temporary()
        for hazard in hazards:
            if not hazard.importers:
                raise CannotPreload(f"a module {hazard.deed}")
        reasons = self.reasons + explain(hazards)
        if self.tries == MAX_TRIES or not any(step.kind == IMPORT for step in steps):
            raise CannotPreload("; ".join(reasons))
        self.execute({"tries": self.tries + 1, "steps": steps, "unsafe": sorted(unsafe),
                      "reasons": reasons, "warnings": self.warnings})

    def all_warnings(self) -> "list[str]":
        return self.warnings + [f"{reason}; that is left to the workers" for reason in self.reasons]

    def execute(self, state: "dict[str, object]") -> NoReturn:
        self.env[STATE_VARIABLE.encode()] = json.dumps(state).encode()
        self.env[PID_VARIABLE.encode()] = b"%d" % os.getpid()
        for number in {*open_files()} - self.descriptors:
            os.close(number)
        os.set_inheritable(self.control, True)
        os.chdir(self.folder)
        os.execve(sys.executable, self.arguments, self.env)
