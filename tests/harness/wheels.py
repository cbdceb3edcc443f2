"""Installs rankrun with pip, as an ordinary user, and uses the result."""

import os
import re
import shutil
from pathlib import Path

import pytest

from .isolation import USER_ID, admin
from .jobs import NOTICE_SECS, Job
from .sandbox import SOURCE
from .workers import order_all, values

OLD_GLIBC = Path(os.environ.get("RANKRUN_OLD_GLIBC_ENV", "/opt/rankrun-glibc-2.28"))
PIP_INSTALL = "-m pip install --no-build-isolation --no-index --no-cache-dir"
VENV_TIMEOUT_SECS = 120


def python_3_8():
    if not (OLD_GLIBC / "bin/python").exists():
        pytest.skip(f"needs the environment {OLD_GLIBC}; run contrib/setup.sh")
    return OLD_GLIBC / "bin/python"


def make_venv(box, python="/usr/bin/python3"):
    """Makes ./venv, which sees the pip and the setuptools of that Python, and is not active."""
    box.run(f"{python} -m venv --without-pip --system-site-packages venv",
            timeout=VENV_TIMEOUT_SECS)
    box.env["PATH"] = "/usr/bin:/bin"
    return box / "venv"


def make_checkout(box):
    """Makes ./checkout, a repository of the user's with the source as it is now."""
    for name in admin("git", "-c", f"safe.directory={SOURCE}", "ls-files", cwd=SOURCE).splitlines():
        (box / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SOURCE / name, box / "checkout" / name)
    admin("chown", "-R", USER_ID, box / "checkout")
    box.run(["sh", "-ec", "cd checkout; git init -q; git add -A; "
             "git -c user.name=alice -c user.email=alice@localhost commit -qm source"])
    return box / "checkout"


def needed_libraries(program):
    return set(re.findall(r"NEEDED +(\S+)", admin("objdump", "-p", program)))


def newest_glibc_symbol(program):
    versions = re.findall(r"GLIBC_(\d+)\.(\d+)", admin("objdump", "-p", program))
    return max((int(major), int(minor)) for major, minor in versions)


def assert_job_is_signalled_and_requeued(box, slurm, launcher, python):
    """The job has two nodes, and rankrun calls srun itself."""
    job = Job(box, slurm, f"{launcher} --checkpoint-signal USR1@{NOTICE_SECS} --requeue "
                          "puppet.py count:USR1:TERM")
    assert values(job.workers, "GROUP_RANK") == ["0", "0", "1", "1"]
    commands = [command for command in box.survivors().values() if " -u puppet.py" in command]
    assert [command.split()[0] for command in commands] == [str(python)] * 4
    job.trigger_checkpoint_signal()
    order_all(job.workers, "exit:0")
    job.assert_final_state("PENDING")
    assert "unauthenticated" not in job.err
