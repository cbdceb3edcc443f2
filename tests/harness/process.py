"""A command that a test started, and what it has printed so far."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

from .isolation import USER_ID
from .waiting import TIMEOUT_SECS, wait_until


def process_state(pid):
    """The kernel's letter for the process (S, T, ...), or None once it has ended."""
    try:
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return None
    return None if state in "ZX" else state


def children_of(pid):
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(") ")[2].split()[1]) == pid:
                children.append(int(stat.parent.name))
    return children


def descendants_of(pid):
    """Returns the process's descendants, zombies included."""
    children = set(children_of(pid))
    return children.union(*map(descendants_of, children))


def open_capture(path):
    capture = open(path, "ab")
    os.fchown(capture.fileno(), USER_ID, -1)
    return capture


class Process:
    """Output goes to files: a pipe would make us wait for whoever inherits it."""

    def __init__(self, argv, label, capture_stem, **options):
        self.label = label
        self._out = capture_stem.with_suffix(".out")
        self.err_path = capture_stem.with_suffix(".err")
        with open_capture(self._out) as out, open_capture(self.err_path) as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            self.popen = subprocess.Popen(
                argv, start_new_session=True, **{**streams, **options})
        self.pid = self.popen.pid

    @property
    def out(self):
        return self._out.read_bytes().decode(errors="surrogateescape")

    @property
    def err(self):
        return self.err_path.read_bytes().decode(errors="surrogateescape")

    @property
    def messages(self):
        """The launcher's own lines."""
        return re.findall(r"^rankrun:.*", self.err, re.MULTILINE)

    @property
    def running(self):
        return self.popen.poll() is None

    def signal(self, number):
        assert self.running, f"{self.label} has already ended"
        self.popen.send_signal(number)

    def wait(self, timeout=TIMEOUT_SECS):
        """Returns the exit code, or minus the signal that killed the process."""
        __tracebackhide__ = True
        wait_until(lambda: not self.running, f"the end of {self.label}", timeout)
        return self.popen.returncode

    def exits(self, code, timeout=TIMEOUT_SECS):
        __tracebackhide__ = True
        actual = self.wait(timeout)
        assert actual == code, f"{self.label} exited {actual}:\n{self.err[-2000:]}"
        return self

    def wait_for(self, condition, timeout=TIMEOUT_SECS):
        """Waits until the condition holds or the process has ended."""
        __tracebackhide__ = True
        wait_until(lambda: condition() or not self.running, self.label, timeout)

    def says(self, *patterns, timeout=TIMEOUT_SECS):
        """Waits until stderr matches every pattern; returns the last match."""
        __tracebackhide__ = True
        return [self._await("err", pattern, timeout) for pattern in patterns][-1]

    def prints(self, *patterns, timeout=TIMEOUT_SECS):
        """The same for stdout."""
        __tracebackhide__ = True
        return [self._await("out", pattern, timeout) for pattern in patterns][-1]

    def _await(self, stream, pattern, timeout):
        __tracebackhide__ = True

        def search():
            return re.search(pattern, getattr(self, stream), re.MULTILINE)

        wait_until(lambda: search() or not self.running,
                   f"{pattern!r} from {self.label}", timeout)
        if not (match := search()):
            raise AssertionError(f"{self.label} ended without {pattern!r} in:\n"
                                 f"{getattr(self, stream)[-2000:]}")
        return match

    def transcript(self):
        return (f"$ {self.label}  [exit {self.popen.poll()}]\n"
                f"{self.out[-3000:]}{self.err[-3000:]}")
