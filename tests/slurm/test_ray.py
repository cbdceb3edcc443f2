"""The example that runs a Ray cluster."""

import signal
from pathlib import Path

import pytest

from harness.frameworks import FRAMEWORK_TIMEOUT_SECS, use_frameworks
from harness.nodes import all_exit

CLUSTER = "--nproc-per-node 1 ray_cluster.py '${rankrun.free_port}'"
# The drivers of two jobs meet here, so that both clusters are up at once.
MEET = """#!/bin/sh -e
touch "up.$SLURM_JOB_ID"
until [ "$(ls up.* | wc -l)" = 2 ]; do sleep 0.1; done
python ray_driver.py
"""
# In the first attempt the driver waits, once its cluster has worked.
WAIT_ONCE = """
import os, runpy, signal, ray
runpy.run_path("ray_driver.py")
if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
    open("ready", "w").close()
    signal.pause()
"""
RECORD_FOLDER = """
print(ray._private.worker._global_node.get_temp_dir_path(), file=open("folders", "a"))
"""


@pytest.fixture(autouse=True)
def leaves_nothing_behind(box):
    use_frameworks(box, "ray")
    box.copy_examples()
    with open(box / "ray_driver.py", "a") as driver:
        driver.write(RECORD_FOLDER)
    yield
    box.assert_no_process_left()
    folders = (box / "folders").read_text().split()
    assert folders and not any(Path(folder).exists() for folder in folders)


def test_two_jobs_on_the_same_nodes(box, slurm):
    box.write("meet.sh", MEET)
    jobs = [slurm.start(f"srun -N2 -w node[1-2] rankrun {CLUSTER} ./meet.sh") for _ in range(2)]
    for job in all_exit(jobs, 0, timeout=FRAMEWORK_TIMEOUT_SECS):
        job.prints("^tasks ran on node1 node2$")


def test_a_spare_replaces_a_node(box, slurm):
    box.write("wait_once.py", WAIT_ONCE)
    job = slurm.start_batch(
        "-N3", f"#SBATCH --no-kill\nrankrun --spares 1 {CLUSTER} python -u wait_once.py")
    job.wait_for((box / "ready").exists, FRAMEWORK_TIMEOUT_SECS)
    slurm.cluster.host("node2").admin("pkill -TERM --oldest -x rankrun")
    job.exits(0, FRAMEWORK_TIMEOUT_SECS).prints("ran on node1 node2\n.*ran on node1 node3$")


def test_the_drivers_failure_is_the_runs_on_a_workstation(box):
    box.run(f"rankrun {CLUSTER} sh -c 'python ray_driver.py; exit 42'", code=42,
            timeout=FRAMEWORK_TIMEOUT_SECS).prints("^tasks ran on workstation$")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)
def test_a_signal_removes_the_cluster(box, number):
    """The test cluster's nodes share /tmp, so only a single node shows what the head leaves."""
    box.write("wait_once.py", WAIT_ONCE)
    launcher = box.start(f"rankrun {CLUSTER} python -u wait_once.py")
    launcher.wait_for((box / "ready").exists, FRAMEWORK_TIMEOUT_SECS)
    launcher.signal(number)
    launcher.exits(128 + number)
