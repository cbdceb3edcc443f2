"""Crowds at the ports that a launcher has only under Slurm."""

import re

import pytest

from harness.workers import order_all


def flood_launchers_ports(box, host, kind):
    ports = set(re.findall(r':(\d+) .*"rankrun"', host.admin("ss -Hltnp")))
    box.start(["python3", "flood.py", kind, *ports], on=host).prints("holding")
    return ports


@pytest.mark.parametrize("kind", ["mixed", "letters"])
def test_the_verdict_gets_through(box, slurm, kind):
    job = slurm.start_batch(
        "-N3", "#SBATCH --no-kill\nulimit -n 128\nrankrun --spares 1 puppet.py")
    workers = box.workers(2)
    ports = flood_launchers_ports(box, slurm.cluster.host("node1"), kind)
    assert len(ports) == 2, "the coordinator's and the verdict's"
    order_all(workers, "exit:0")
    assert "warning" not in job.exits(0).err


def test_rankctl_gets_through_to_a_step_of_one_node(box, slurm):
    job = slurm.start("srun -N1 prlimit --nofile=128 rankrun puppet.py")
    [worker] = box.workers(1)
    status = f"rankctl status --job {worker['SLURM_JOB_ID']}"
    slurm.run(status)
    assert len(flood_launchers_ports(box, slurm.cluster.host(worker.host), "mixed")) == 2
    slurm.run(status).prints("running")
    worker.order("exit:0")
    assert "warning" not in job.exits(0).err
