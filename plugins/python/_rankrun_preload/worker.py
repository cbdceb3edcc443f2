"""Turn a forked interpreter into a worker, as launcher/common/spawn.c does for others."""
import ctypes
import io
import os
import signal
import sys

import _rankrun_probe.imports

from . import known_modules, late_variables
from .imports import Imports
from .request import Request, Worker

PR_SET_PDEATHSIG = 1
prctl = ctypes.CDLL(None).prctl


def redirect_stream(number: int, descriptor: int) -> None:
    """Redirect stdout or stderr, and initialize its Python object again.

    Modules may refer to that object, and it remembers what kind of file it had.
    """
    os.dup2(descriptor, number)
    os.close(descriptor)
    stream = sys.__stdout__ if number == 1 else sys.__stderr__
    if not stream or stream.closed:
        return
    raw = io.FileIO(number, "w", closefd=False)
    raw.name = stream.name
    io.TextIOWrapper.__init__(
        stream,
        raw if isinstance(stream.buffer, io.RawIOBase) else io.BufferedWriter(raw),
        stream.encoding,
        stream.errors,
        line_buffering=stream.line_buffering and number == 2,
        write_through=stream.write_through,
    )


def set_arguments(arguments: "list[str]") -> None:
    sys.argv[1:] = arguments
    getattr(sys, "orig_argv", [])[-len(arguments):] = arguments


def bind_cpus(cpus: "set[int]") -> None:
    os.sched_setaffinity(0, cpus)
    torch = sys.modules.get("torch")
    # PyTorch counted all of the node's CPUs when it was imported.
    if torch and not {"OMP_NUM_THREADS", "MKL_NUM_THREADS"} & {*os.environ}:
        torch.set_num_threads(min(torch.get_num_threads(), len(cpus)))


def set_probe_folder(worker: Worker) -> None:
    """Import the module rankrun from this attempt's folder.

    In a long job, a cleaner of old temporary files may have removed the preloader's folder.
    """
    if "RANKRUN_PROBE" in worker.env:
        _rankrun_probe.imports.FOLDER = os.path.dirname(worker.env["RANKRUN_PROBE"])


def prepare(worker: Worker, request: Request, imports: Imports) -> None:
    os.setsid()
    prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    request.close(keep=[*worker.descriptors.values()])
    for number in 1, 2:
        if number in worker.descriptors:
            redirect_stream(number, worker.descriptors.pop(number))
    if worker.argv != request.preloaders_argv:
        set_arguments(worker.argv[-imports.argument_count:])
    imports.variables.apply(worker)
    set_probe_folder(worker)
    if worker.cpus:
        bind_cpus(worker.cpus)
    imports.seeds.renew()
    known_modules.renew()
    imports.files.reopen()
    # Files may have come and gone since the imports.
    sys.path_importer_cache.clear()
    if worker is request.workers[0]:
        late_variables.watch(imports)


def move_inherited_descriptors(worker: Worker) -> None:
    """Call this last, since until then we may be using one of the target numbers ourselves."""
    for number, descriptor in worker.descriptors.items():
        if number != descriptor:
            os.dup2(descriptor, number)
            os.close(descriptor)
        os.set_inheritable(number, True)
