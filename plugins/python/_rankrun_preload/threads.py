"""The threads that the imports have started, which a forked worker would lack."""
import contextlib
import os
import sys
import warnings

from .known_modules import DISPENSABLE_THREADS
from .watcher import Hazard, Importers, Watcher


def torch_started_cuda() -> bool:
    """Ask a forked child, since only it can tell. The fork also makes OpenBLAS end its threads."""
    torch = sys.modules.get("torch")
    # A module may have set SIGCHLD to be ignored, and there is then no exit status.
    reader, writer = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        child = os.fork()
    if child == 0:
        try:
            os.write(writer, b"." if torch and torch.cuda._is_in_bad_fork() else b"")
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as answer, contextlib.suppress(ChildProcessError):
        started = bool(answer.read())
        os.waitpid(child, 0)
    return started


def name_of(thread: str) -> str:
    with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/comm", "rb") as name:
        return os.fsdecode(name.read().strip())
    return ""


class Threads:
    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self.starters: "dict[str, Importers]" = {}
        watcher.samplers.append(self.note_threads)

    def note_threads(self) -> None:
        for thread in os.listdir("/proc/self/task"):
            self.starters.setdefault(thread, self.watcher.importers)

    def note_imports(self) -> None:
        """CUDA has threads of its own, so its start usually gets the right module's name."""
        started_cuda = torch_started_cuda()
        alive = [self.starters.get(thread, ()) for thread in os.listdir("/proc/self/task")
                 if thread != str(os.getpid()) and name_of(thread) not in DISPENSABLE_THREADS]
        deed = ("starts CUDA, which does not survive a fork" if started_cuda
                else "starts threads, which do not survive a fork")
        self.watcher.hazards += [
            Hazard(importers, deed) for importers in alive or [()] * started_cuda]
