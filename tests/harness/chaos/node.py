"""One host of the chaos test, and the launchers that it runs one after another."""

import contextlib
import os
import re
import signal

from .timeline import Tail


def kill(pid, number=signal.SIGKILL):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


class Launcher:
    def __init__(self, box, host, name, command, timeline):
        self.name, self._timeline = name, timeline
        self.process = box.start(command, on=host, env={"CHAOS_LAUNCHER": name})
        # The timeline has all that a launcher says.
        self._tail = Tail(self.process.err_path)
        self.phase = None  # of the run, while this launcher coordinates it
        self.phase_changes = 0
        self.told_to_end = self.has_ended = self.is_stopped = self.has_lost_a_worker = False

    def read(self):
        """Logs what the launcher has said, and fails if it has ended by itself."""
        code = self.process.popen.poll()
        for line in self._tail.new_lines():
            self._timeline.log(self.name, line)
            if move := re.search(r"run \S+ goes from \w+ to (\w+)", line):
                self.phase = None if move[1] == "joining" else move[1]
                self.phase_changes += 1
        if code is not None:
            self.has_ended = True
            self._timeline.log(self.name, f"exit {code}")
            said = "\n".join(self.process.messages[-5:])
            assert self.told_to_end, f"{self.name} has exited {code} with enough nodes:\n{said}"
            assert code >= 0 or -code in (signal.SIGKILL, signal.SIGTERM), (
                f"{self.name} has crashed with signal {-code}:\n{said}")

    def signal(self, number):
        self.process.popen.send_signal(number)

    def end_with(self, number):
        self.told_to_end = True
        self.signal(number)

    def kill_with(self, find_others):
        """Kills the launcher, and the processes that find_others returns for its pid."""
        # The launcher must not live to see the others die, or it would report that.
        self.signal(signal.SIGSTOP)
        for pid in find_others(self.process.pid):
            kill(pid)
        self.end_with(signal.SIGKILL)


class Node:
    def __init__(self, box, host, command, timeline):
        self._box, self._command, self._timeline = box, command, timeline
        self.host, self.name = host, host.name
        self.launcher = None
        self.is_cut_off = False  # by a fault that ends by itself, which a crash does not
        self._starts = 0

    @property
    def is_up(self):
        return not self.launcher.told_to_end

    def start_launcher(self):
        if self.launcher:
            self._box.drop_transcript(self.launcher.process)
        self._starts += 1
        self.launcher = Launcher(self._box, self.host, f"{self.name}#{self._starts}",
                                 self._command, self._timeline)
