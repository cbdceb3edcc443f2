"""Check that these forked workers will behave as fresh ones do, or raise CannotPreload."""
from .files import open_files
from .imports import Imports
from .request import Request, CannotPreload, Worker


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
