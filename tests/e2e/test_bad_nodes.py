"""A spare takes the place of a bad node, and a rank's own fault costs no node."""

import signal

import pytest

from harness.health import bad_nodes
from harness.nodes import all_exit

NODES = "node1", "node2", "node3"


@pytest.mark.parametrize("flags, bad_command", [
    ("", "--no-python ./missing"),
    ("--max-restarts 1", "--no-python false"),
    ("--max-restarts 3", "--no-python false")])
def test_a_spare_replaces_a_node_that_cannot_work(job, flags, bad_command):
    job.start(f"--nnodes 2 --spares 1 --rdzv-id one {flags}", "node1", "node2")
    job.settles_on("node1", "node2")
    good_command, job.command = job.command, bad_command
    job.add("node3")
    job.command = good_command
    job.add("node4")
    job.wait_for_voters(4)
    job.launchers.pop("node2").signal(signal.SIGKILL)
    job.launchers["node1"].says("node3 is set aside")
    job.finishes(job.settles_on("node1", "node4"), *job.launchers)
    kind = "cannot_start" if "missing" in bad_command else "repeated_failures"
    assert bad_nodes(job.box.json("node1.json")) == [
        ("node2", "node_lost", "removed"), ("node3", kind, "set_aside")]


def test_a_command_that_every_node_lacks_ends_the_run_with_127(job):
    job.command = "--no-python ./missing"
    job.start("--nnodes 2 --spares 1", *NODES)
    all_exit(job.launchers.values(), 127)


def test_a_failure_that_follows_rank_0_clears_its_node(job):
    job.start("--nnodes 1:3 --max-restarts 10 --restart-backoff off", *NODES)
    workers, sizes = job.runs_on(*NODES), []
    for _ in range(6):
        workers[0].order("exit:3")
        workers[0].wait_for_end()
        workers = job.next_attempt(workers)
        sizes.append(len(workers))
    assert sizes == [3, 2, 3, 3, 3, 3]
    job.finishes(workers, *job.launchers)
