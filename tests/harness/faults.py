"""Things that go wrong around a launcher."""

import contextlib
import glob
import os
import resource
import shlex
from pathlib import Path

import pytest

from .isolation import USER_ID, admin, require_root


class SmallDisk:
    """A file system of its own, at a folder of the sandbox."""

    def __init__(self, path):
        require_root("a file system")
        self.path = path
        path.mkdir()
        admin("mount", "-t", "tmpfs", "-o", f"size=256k,nr_inodes=64,uid={USER_ID}", "disk", path)

    def fill(self):
        """Fills the disk and uses up its inodes, since on a real disk a new folder needs a block.
        """
        with contextlib.suppress(OSError), open(self.path / "ballast", "wb", 0) as ballast:
            while True:
                ballast.write(bytes(4096))
        with contextlib.suppress(OSError):
            for number in range(64):
                (self.path / f"ballast{number}").touch()

    def make_room(self):
        for ballast in self.path.glob("ballast*"):
            ballast.unlink()

    def close(self):
        admin("umount", "--lazy", self.path)


class WallClock:
    """The time of day of commands that follow prefix. Their monotonic clock stays true."""

    def __init__(self, box):
        libraries = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
        if not libraries:
            pytest.skip("needs libfaketime; run contrib/setup.sh")
        self._box = box
        variables = {
            "LD_PRELOAD": libraries[0], "FAKETIME_TIMESTAMP_FILE": str(box / "clock"),
            "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0", "NO_FAKE_STAT": "1",
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }
        # Loaded before root is given up, the library would lock the user out of its files.
        self.prefix = shlex.join(["env", *map("=".join, variables.items())])
        self.set_off_by(0)

    def set_off_by(self, seconds):
        self._box.write("clock.new", f"{seconds:+}\n").rename(self._box / "clock")


def descriptors_of(pid):
    return [int(name) for name in os.listdir(f"/proc/{pid}/fd")]


def threads_of(pid):
    return len(os.listdir(f"/proc/{pid}/task"))


def cpu_secs_of(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def short_of_descriptors(box, process, spare=0):
    """Lets a running process open only so many more, whatever it closes meanwhile."""
    taken = descriptors_of(process.pid)
    free = [fd for fd in range(max(taken) + 1 + spare) if fd not in taken]
    box.run(f"prlimit --pid {process.pid} --nofile={free[spare - 1] + 1 if spare else 3}:")
    yield
    if process.running:
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        box.run(f"prlimit --pid {process.pid} --nofile={most}:")
