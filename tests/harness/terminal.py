"""An interactive shell on a pseudo-terminal."""

import os
import re
import select

from .isolation import USER_ID
from .waiting import wait_until

CTRL_C, CTRL_Z = "\x03", "\x1a"
PROMPT = "ready> "


class Terminal:
    def __init__(self, box, on=None):
        self._master, slave = os.openpty()
        os.fchown(slave, USER_ID, -1)
        self.screen = ""
        self._seen = 0
        # setsid forks here, as the command already leads a process group.
        self.shell = box.start(
            f"env PS1='{PROMPT}' setsid --ctty --wait bash --norc --noediting -i",
            env={"TERM": "dumb", "HISTFILE": ""}, on=on,
            # slurm-lab would take the terminal for itself if it led the session.
            under=["timeout", "--foreground", "900"] if on else (),
            stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)
        self.shows(PROMPT)

    def press(self, keys):
        os.write(self._master, keys.encode())

    def enter(self, line):
        self.press(line + "\n")

    def shows(self, pattern):
        """Waits for a match that comes after the previous one."""
        __tracebackhide__ = True

        def search():
            while select.select([self._master], [], [], 0)[0]:
                self.screen += os.read(self._master, 4096).decode(errors="replace")
            return re.compile(pattern).search(self.screen, self._seen)

        match = wait_until(search, f"{pattern!r} on the terminal")
        self._seen = match.end()
        return match

    def exit_code(self):
        """Waits for the foreground command to end or stop."""
        self.shows(PROMPT)
        self.enter("echo status=$?")
        return int(self.shows(rf"status=(\d+)\s+{PROMPT}")[1])

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            self._master = None
