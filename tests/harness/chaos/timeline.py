"""Puts the faults and what every launcher says about them into one log."""

import time


class Tail:
    """Reads the whole lines that have been added to a file since the last call."""

    def __init__(self, path):
        self._path, self._offset = path, 0

    def new_lines(self):
        with open(self._path, "rb") as file:
            file.seek(self._offset)
            lines = file.read().split(b"\n")[:-1]
        self._offset += sum(len(line) + 1 for line in lines)
        return [line.decode(errors="replace") for line in lines]


class Timeline:
    """A line has the time at which the test read it, which can be a little late."""

    def __init__(self, path):
        self.path = path
        self.history = []
        self._began = time.monotonic()

    @property
    def secs(self):
        return time.monotonic() - self._began

    def log(self, source, text):
        line = f"{self.secs:8.2f} {source:<10} {text}"
        with open(self.path, "a") as file:
            print(line, file=file)
        return line

    def note(self, text):
        """Logs a step of the test itself, which a failure's report shows too."""
        self.history.append(self.log("TEST", text))
