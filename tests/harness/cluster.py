"""A real Slurm cluster, made by slurm-lab."""

import contextlib
import os
import shutil

import pytest

from .isolation import ADMIN_PATH, USER_ID, admin, as_user, require_root
from .sandbox import SOURCE
from .waiting import wait_until

LAB = SOURCE / "tests/slurm/slurm-lab"


class ClusterHost:
    def __init__(self, folder, name):
        self._enter = [str(LAB), "node", str(folder), name]

    def command_prefix(self, folder, uid):
        if uid != USER_ID:
            return [*self._enter, *as_user(uid)]
        return ["env", "SLURM_LAB_USER=alice", *self._enter]

    def admin(self, script):
        return admin(*self._enter, "sh", "-ec", script, cwd="/")


class Cluster:
    """login, and node1 to nodeN at 10.77.0.N with four GPUs each."""

    def __init__(self, folder, nodes=4, gpus=4, switches=(), extra_conf="", proctrack="cgroup"):
        """switches are variables of slurm-lab, such as SLURM_LAB_ALIAS."""
        require_root("a Slurm cluster")
        for program in "slurmctld", "slurmd", "srun", "munged":
            if not shutil.which(program, path=ADMIN_PATH):
                pytest.skip(f"needs {program}; run contrib/setup.sh")
        if proctrack == "cgroup" and not os.access("/sys/fs/cgroup/freezer", os.W_OK):
            proctrack = "pgid"
        self.dir, self.proctrack = folder, proctrack
        (folder / "extra.conf").write_text(extra_conf)
        admin(LAB, "up", folder, nodes, gpus,
              env={"PATH": ADMIN_PATH, "SLURM_LAB_PROCTRACK": proctrack,
                   **dict.fromkeys(switches, "1")})
        self.login = self.host("login")

    def host(self, name):
        return ClusterHost(self.dir, name)

    def crash(self, name):
        """Kills every process of a host, in such a way that no peer is told."""
        self.host("switch").admin(f"ip link set {name} down")
        admin("kill", "-KILL", (self.dir / "lab-pids" / name).read_text().split()[0])

    def show_gpus_in_dev(self, name):
        """Gives a node a /dev of its own, in which rankrun finds Slurm's GPUs."""
        self.host(name).admin("""
            mkdir -m 755 /run/dev /run/dev/shm /run/dev/pts
            cp -a /dev/null /dev/zero /dev/urandom /dev/ptmx /dev/fd /dev/std* /run/gpu/* /run/dev
            mount --bind /dev/shm /run/dev/shm; mount --bind /dev/pts /run/dev/pts
            mount --rbind /run/dev /dev""")

    def require_cgroups(self):
        if self.proctrack != "cgroup":
            pytest.skip("the test cluster needs cgroup version 1 for proctrack/cgroup")

    def cancel_jobs(self):
        self.login.admin("scancel --user=alice --full --signal=KILL || true;"
                         "scancel --user=alice")
        wait_until(lambda: not self.login.admin("squeue --noheader"), "an empty queue")

    def close(self):
        admin(LAB, "down", self.dir)


@contextlib.contextmanager
def cluster_in(folder, **options):
    """For a fixture whose tests share a cluster. The folder must not exist yet."""
    folder.mkdir()
    with contextlib.closing(Cluster(folder, **options)) as cluster:
        yield cluster


class Login:
    """A test's sandbox, as seen from the cluster's login host."""

    def __init__(self, box, cluster):
        self._box, self.cluster = box, cluster
        self._batches = 0

    def start(self, command, **options):
        return self._box.start(command, on=self.cluster.login, **options)

    def run(self, command, **options):
        __tracebackhide__ = True
        return self._box.run(command, on=self.cluster.login, **options)

    def start_batch(self, flags, body, **options):
        """Submits a script. The result has the job's output and exit code."""
        self._batches += 1
        name = f"batch{self._batches}"
        self._box.write(f"{name}.sh", f"#!/bin/bash\n{body}\n")
        return self.submit(f"{flags} {name}.sh", name, **options)

    def submit(self, arguments, name="batch", **options):
        return self.start(f"bash submit.sh {name} {arguments}", **options)

    def batch(self, flags, body, code=0, **options):
        __tracebackhide__ = True
        return self.start_batch(flags, body, **options).exits(code)
