"""The preloader's main loop. Of all its processes, only workers ever return from here.

For each attempt the preloader forks a child, which forks the workers and then becomes their
keeper by exec. The workers block on a pipe until the launcher has accepted that keeper, so
the launcher can give up on them, and start others, at any time.
"""
import contextlib
import os
import resource
import signal
import socket
from typing import NoReturn

from _rankrun_probe.imports import make_rankrun_importable

from . import fork_safety, worker
from .imports import Imports
from .request import Request, CannotPreload, receive

READY = b"ready"
REASON_MAX_CHARS = 500


def give_up(control: socket.socket, error: BaseException) -> NoReturn:
    try:
        reason = str(error) if isinstance(error, CannotPreload) else repr(error)
        control.send(reason[:REASON_MAX_CHARS].encode("utf-8", "backslashreplace"))
    finally:
        os._exit(1)


def become_keeper(request: Request, start_write: int, pids: "list[int]") -> NoReturn:
    for descriptor in request.keeper_socket, start_write:
        os.set_inheritable(descriptor, True)
    numbers = map(str, [request.keeper_socket, start_write, *pids])
    os.execve(request.keeper_program, [request.keeper_name, *numbers], request.keeper_env)


def fork_workers(request: Request, imports: Imports, control: socket.socket) -> None:
    start_read, start_write = os.pipe()
    ready_read, ready_write = os.pipe()
    pids = []
    for spec in request.workers:
        pid = os.fork()
        if pid == 0:
            os.close(start_write)
            os.close(ready_read)
            worker.prepare(spec, request, imports)
            control.close()
            os.write(ready_write, b".")
            os.close(ready_write)
            if not os.read(start_read, 1):
                os._exit(1)
            os.close(start_read)
            worker.move_inherited_descriptors(spec)
            return
        pids.append(pid)
    os.close(ready_write)
    with open(ready_read, "rb") as ready:
        if len(ready.read()) != len(pids):
            raise CannotPreload("a forked worker died before it could start")
    become_keeper(request, start_write, pids)


def serve(modules: "list[str]", control: socket.socket) -> None:
    make_rankrun_importable()
    imports = Imports(modules)

    # Signals for the whole job must not end the preloader. Each worker undoes these settings.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    file_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (file_limit[1], file_limit[1]))

    fork_safety.check_interpreter()
    control.send(READY)
    while True:
        request = receive(control)
        if not request:
            os._exit(0)
        fork_safety.check_request(request, imports, control.fileno())
        keeper = os.fork()
        if keeper == 0:
            break
        request.close(keep=[])
        os.waitpid(keeper, 0)

    fork_workers(request, imports, control)
    resource.setrlimit(resource.RLIMIT_NOFILE, file_limit)
    with contextlib.suppress(TypeError):  # None stands for a handler in C
        signal.signal(signal.SIGCHLD, on_child)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def run() -> None:
    control = socket.socket(fileno=int(os.environ.pop("RANKRUN_PRELOAD_FD")))
    try:
        control.set_inheritable(False)
        serve(os.environ.pop("RANKRUN_PRELOAD").split(), control)
    except BaseException as error:
        give_up(control, error)
