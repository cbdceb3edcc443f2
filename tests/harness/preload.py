"""Runs with --preload, in which a worker can tell whether it was forked."""

# Each import leaves a line, and the importer's pid in a variable.
LIBRARY = """\
import os
with open("imports", "a") as imports:
    imports.write(f"{os.getpid()}\\n")
os.environ["IMPORTED_BY"] = str(os.getpid())
"""


def preload(box, code=""):
    """Writes a module that also runs the code. Returns the flag that preloads it."""
    box.write("library.py", f"{LIBRARY}{code}\n")
    return "--preload library"


def importers(box):
    return [int(pid) for pid in (box / "imports").read_text().split()]


def was_forked(worker):
    return worker.env.get("IMPORTED_BY") not in (None, str(worker.pid))


def assert_no_warning(launcher):
    assert not [line for line in launcher.messages if "warning" in line]
