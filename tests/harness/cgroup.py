"""Real control groups, below the one that the tests run in."""

import os
from pathlib import Path

import pytest

from .isolation import require_root
from .waiting import wait_until

ROOT = Path("/sys/fs/cgroup")


def own_cgroup(controller):
    """The folder of our cgroup, and whether it is of version 1."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    paths = dict(line.split(":", 2)[1:] for line in lines)
    if controller in paths:
        return Path(f"{ROOT}/{controller}{paths[controller]}"), True
    # Version 2 gives controllers only to the children of a group without processes.
    folder = Path(f"{ROOT}{paths.get('', '/')}")
    return (folder if folder == ROOT else folder.parent), False


class Cgroup:
    def __init__(self, controller):
        require_root("a cgroup")
        parent, self.is_v1 = own_cgroup(controller)
        self.dir = parent / f"rankrun-test-{os.getpid()}"
        try:
            self.dir.mkdir()
        except OSError as error:
            pytest.skip(f"cannot make a {controller} cgroup: {error}")
        # For Sandbox.start's under.
        self.enter = ["sh", "-c", f'echo $$ >{self.dir}/cgroup.procs && exec "$@"', "sh"]

    def limit_memory(self, size):
        limit, swap = (("memory.limit_in_bytes", "memory.swappiness") if self.is_v1
                       else ("memory.max", "memory.swap.max"))
        if not (self.dir / limit).exists():
            pytest.skip("the memory controller is not delegated")
        (self.dir / limit).write_text(size)
        if (self.dir / swap).exists():
            (self.dir / swap).write_text("0")

    def limit_tasks(self, count):
        if not (self.dir / "pids.max").exists():
            pytest.skip("the pids controller is not delegated")
        (self.dir / "pids.max").write_text(str(count))

    def make_unkillable(self, pid):
        """Freezes a process, which then outlives SIGKILL as one stuck in a driver does."""
        if not self.is_v1:
            pytest.skip("only the freezer of cgroup version 1 holds off SIGKILL")
        state = self.dir / "freezer.state"
        (self.dir / "cgroup.procs").write_text(str(pid))
        state.write_text("FROZEN")
        wait_until(lambda: state.read_text() == "FROZEN\n", "the freezer")

    def thaw(self):
        if (self.dir / "freezer.state").exists():
            (self.dir / "freezer.state").write_text("THAWED")

    def remove(self):
        wait_until(lambda: not (self.dir / "cgroup.procs").read_text(), "an empty cgroup")
        self.dir.rmdir()
