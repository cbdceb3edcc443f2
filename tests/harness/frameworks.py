"""The environments with training frameworks that contrib/setup.sh makes."""

import json
import os
from pathlib import Path

import pytest

from .isolation import require_root

FRAMEWORKS = Path(os.environ.get("RANKRUN_FRAMEWORKS", "/opt/rankrun-frameworks"))
# Importing a framework on many ranks of a small, busy machine is slow.
FRAMEWORK_TIMEOUT_SECS = 300


def use_frameworks(box, name):
    """Makes the sandbox's python that of the environment torch, jax, mpich or ray."""
    require_root("a network in which JAX and Ray cannot look for a cloud's metadata server")
    folder = FRAMEWORKS / name
    if not (folder / "bin/python").exists():
        pytest.skip(f"needs the environment {folder}; run contrib/setup.sh")
    box.env["PATH"] = box.env["PATH"].replace(":", f":{folder}/bin:", 1)


def outcomes(box, name):
    """What workers/outcome.py has recorded under this name, by attempt and then by rank."""
    lines = (line for path in box.dir.glob(f"{name}.*.outcome")
             for line in path.read_text().splitlines(keepends=True) if line.endswith("\n"))
    return sorted(map(json.loads, lines), key=lambda each: (each["attempt"], each["rank"]))


def column(records, key):
    return [record[key] for record in records]


def assert_one_world(records, size, samples=None):
    """samples is the size of a data set, which the ranks must have divided among them."""
    __tracebackhide__ = True
    assert column(records, "index") == column(records, "rank") == list(range(size))
    assert column(records, "world") == [size] * size
    assert len(set(column(records, "weights"))) == 1, records
    if samples:
        assert sum(column(records, "samples")) == samples


def assert_straggler_and_hang_are_named(box, command):
    """The script must call outcome.misbehave at each step, and never end."""
    __tracebackhide__ = True
    launcher = box.start(f"rankrun --nproc-per-node 2 --hang-timeout 5 --shutdown-timeout 1 "
                         f"--report report.json {command}", env={"STALLS": "1"})
    launcher.says(r"rank 1 \(workstation\) is a straggler", timeout=FRAMEWORK_TIMEOUT_SECS)
    box.write("hang", "")
    launcher.says(r"rank 1 \(workstation\) is in wait_for_ever, outcome.py")
    assert launcher.wait() != 0
    cause = box.json("report.json")["cause"]
    assert (cause["kind"], cause["rank"]) == ("hang", 1)
