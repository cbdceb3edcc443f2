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
import sys
from typing import NoReturn

from _rankrun_probe.imports import make_rankrun_importable

from . import fork_safety, scan, worker
from .imports import Imports, first_on_path, scripts_folder
from .request import Request, CannotPreload, receive
from .retry import Retry
from .steps import IMPORT, Step

AUTO = "auto"
# launcher/preload/preloader.c reads these.
READY = b"ready"
WARNING = "warning: "
REASON_MAX_CHARS = 500


def send_text(control: socket.socket, text: str) -> None:
    control.send(text[:REASON_MAX_CHARS].encode("utf-8", "backslashreplace"))


def give_up(control: socket.socket, error: BaseException) -> NoReturn:
    try:
        send_text(control, str(error) if isinstance(error, CannotPreload) else repr(error))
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


def choose_steps(modules: "list[str]", runs_path: bool, retry: Retry) -> "list[Step]":
    """The modules that the user has named come after those of the script, whatever the order."""
    steps: "list[Step]" = []
    if AUTO in modules:
        # Python has put -m or -c in the place of the module's name or the code.
        target = os.fsdecode(retry.arguments[-len(sys.argv)])
        steps, retry.warnings = scan.scan("", sys.argv[1]) if runs_path else scan.scan(
            sys.argv[0], target)
    return steps + [Step(IMPORT, name, is_named_by_user=True) for name in modules if name != AUTO]


def import_safely(modules: "list[str]", control: socket.socket) -> Imports:
    runs_path = bool(os.environ.pop("RANKRUN_PRELOAD_RUN_PATH", None))
    retry = Retry(control.fileno())
    with first_on_path(scripts_folder(runs_path)):
        steps = retry.steps or choose_steps(modules, runs_path, retry)
        imports = Imports(steps, retry.unsafe)
    if imports.watcher.hazards:
        retry.start_again(steps, imports)
    for warning in retry.all_warnings():
        send_text(control, WARNING + warning)
    return imports


def serve(modules: "list[str]", control: socket.socket) -> None:
    make_rankrun_importable()
    imports = import_safely(modules, control)

    # Signals for the whole job must not end the preloader. Each worker undoes these settings.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    file_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (file_limit[1], file_limit[1]))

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
