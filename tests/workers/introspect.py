"""Notes all that Python tells a script about how it was started."""

import atexit
import inspect
import json
import os
import pickle
import resource
import signal
import sys

import library  # noqa: F401
import rankrun

CHANGING = ("IMPORTED_BY", "MASTER_PORT", "RANKRUN_", "TORCHELASTIC_RUN_ID",
            "TORCHELASTIC_ERROR_FILE")


class Ours:
    pass


def describe(stream):
    return [stream.name, stream.encoding, stream.errors, stream.seekable(),
            stream.line_buffering, stream.write_through, type(stream.buffer).__name__]


def links(folder):
    return sorted(os.path.splitext(os.path.realpath(f"{folder}/{name}"))[1]
                  for name in os.listdir(folder))


with open("/proc/self/status") as status:
    masks = [line for line in status if line.startswith(("SigBlk", "SigIgn", "SigCgt"))]
facts = {
    "name": __name__, "file": __file__, "spec": __spec__ and __spec__.name,
    "globals": sorted(globals()), "argv": sys.argv, "orig_argv": sys.orig_argv,
    "path": [entry for entry in sys.path if entry not in rankrun.__file__],
    "flags": list(sys.flags), "bytecode": sys.dont_write_bytecode,
    "stack": [frame.function for frame in inspect.stack()],
    "streams": [describe(sys.stdout), describe(sys.stderr)],
    "descriptors": links("/proc/self/fd"), "masks": masks,
    "on_child": str(signal.getsignal(signal.SIGCHLD)),
    "file_limit": resource.getrlimit(resource.RLIMIT_NOFILE),
    "leads_session": os.getsid(0) == os.getpid(),
    "parent": open(f"/proc/{os.getppid()}/comm").read(),
    "env": {name: "" if name.startswith(CHANGING) else value
            for name, value in os.environ.items()},
}
# Never closed, and written late: both need a proper end of the interpreter.
notes = open(f"facts.{os.environ['RANK']}.json", "w")
if os.path.basename(sys.orig_argv[1]) == "-c":
    json.dump(facts, notes)
    notes.close()
else:
    atexit.register(lambda: json.dump({**facts, "pickle": len(pickle.dumps(Ours()))}, notes))
# One write, so that it is not mixed with another rank's line.
sys.stdout.write(f"out of {os.environ['RANK']}\n")
