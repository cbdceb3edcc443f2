"""The preloader's life. Of all its processes, only workers ever return from here.

For each attempt it forks a child, which forks the workers and then becomes
their keeper by exec. They wait at a gate until the launcher has accepted that
keeper, so the launcher can give up on them, and start others, at any time.
"""
import contextlib
import os
import resource
import signal
import socket
from typing import NoReturn

from _rankrun_probe.imports import offer_module

from . import fork_safety, worker
from .imports import Imports
from .request import Request, Unfit, receive

READY = b"ready"
REASON_MAX_CHARS = 500


def give_up(control: socket.socket, error: BaseException) -> NoReturn:
    try:
        reason = str(error) if isinstance(error, Unfit) else repr(error)
        control.send(reason[:REASON_MAX_CHARS].encode("utf-8", "backslashreplace"))
    finally:
        os._exit(1)


def become_keeper(request: Request, gate: int, pids: "list[int]") -> NoReturn:
    for descriptor in request.keeper_socket, gate:
        os.set_inheritable(descriptor, True)
    numbers = map(str, [request.keeper_socket, gate, *pids])
    os.execve(request.keeper_program, [request.keeper_name, *numbers], request.keeper_env)


def fork_workers(request: Request, imports: Imports, control: socket.socket) -> None:
    behind_gate, gate = os.pipe()
    roll_call, answer = os.pipe()
    pids = []
    for place in request.workers:
        pid = os.fork()
        if pid == 0:
            os.close(gate)
            os.close(roll_call)
            worker.prepare(place, request, imports)
            control.close()
            os.write(answer, b".")
            os.close(answer)
            if not os.read(behind_gate, 1):
                os._exit(1)
            os.close(behind_gate)
            worker.take_inherited(place)
            return
        pids.append(pid)
    os.close(answer)
    with open(roll_call, "rb") as answers:
        if len(answers.read()) != len(pids):
            raise Unfit("a forked worker died before it could start")
    become_keeper(request, gate, pids)


def serve(modules: "list[str]", control: socket.socket) -> None:
    offer_module()
    imports = Imports(modules)

    # Signals for the whole job are no reason to end; each worker undoes all this.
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
