"""Check that forked workers will behave as fresh ones do, or raise CannotPreload."""
import os
import sys
import warnings

from .files import open_files
from .imports import Imports
from .request import Request, CannotPreload, Worker

# These are open once CUDA or ROCm has started. Merely counting GPUs does not open them.
DRIVER_DEVICES = {"/dev/nvidia-uvm", "/dev/kfd"}


def count_threads() -> int:
    return len(os.listdir("/proc/self/task"))


def torch_started_cuda() -> bool:
    """Ask a forked child, since only it can tell. The fork also makes OpenBLAS end its threads."""
    torch = sys.modules.get("torch")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        child = os.fork()
    if child == 0:
        started = False
        try:
            started = bool(torch and torch.cuda._is_in_bad_fork())
        finally:
            os._exit(started)
    return os.waitpid(child, 0)[1] != 0


def check_interpreter() -> None:
    if DRIVER_DEVICES & {*open_files().values()} or torch_started_cuda():
        raise CannotPreload("a module has started CUDA, which does not survive a fork")
    if count_threads() > 1:
        raise CannotPreload("a module has started threads, which do not survive a fork")


def check_worker(worker: Worker, request: Request, imports: Imports) -> None:
    fixed = len(request.preloaders_argv) - imports.argument_count
    if worker.argv[:fixed] != request.preloaders_argv[:fixed]:
        raise CannotPreload("the workers do not all run the same script")
    imports.variables.check(worker)
    if worker.cpus and imports.pinned:
        raise CannotPreload("a module chose its CPUs before --numa-binding did (OMP_PROC_BIND?)")


def check_request(request: Request, imports: Imports, control: int) -> None:
    taken = {*open_files()} - {0, 1, 2, control, *request.descriptors}
    for worker in request.workers:
        check_worker(worker, request, imports)
        if taken & {*worker.descriptors}:
            raise CannotPreload("a module holds a descriptor whose number a worker needs")
