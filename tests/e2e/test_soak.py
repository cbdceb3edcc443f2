"""Restarts use nothing up. tests/soak.sh runs this at full length."""

import os
import re
from pathlib import Path

import pytest

from harness.faults import descriptors_of, threads_of
from harness.nodes import all_exit
from harness.process import descendants_of
from harness.waiting import TIMEOUT_SECS, wait_until
from harness.workers import assert_world, order_all

RESTARTS = int(os.environ.get("RANKRUN_SOAK_RESTARTS", 150))
SAMPLES = 5
PERIOD = RESTARTS // SAMPLES
# The heap's top and the threads' stacks move by a few pages.
MEMORY_SLACK_KIB = 128


def memory_kib_of(pid):
    return int(re.search(r"^RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1])


def count_resources(box, programs):
    pids = [program.pid for program in programs]
    return {
        "descriptors": [len(descriptors_of(pid)) for pid in pids],
        "threads": [threads_of(pid) for pid in pids],
        "processes": [len(descendants_of(pid)) for pid in pids],
        "files": [len(list(box.tmp.rglob("*")))],
    }


def stable_resource_counts(box, programs, first):
    """A connection or a thread of the attempt's start may not have ended yet."""
    latest = {}

    def none_has_grown():
        latest.update(count_resources(box, programs))
        return all(now <= before
                   for kind in first for now, before in zip(latest[kind], first[kind]))

    try:
        wait_until(none_has_grown, "nothing to have grown")
    except AssertionError:
        raise AssertionError(f"{first} has grown to {latest}") from None
    return latest


def await_puppets(box, launchers, attempt):
    wait_until(lambda: any(box.dir.glob("*.record")) or not launchers[0].running,
               f"attempt {attempt}", TIMEOUT_SECS + PERIOD)
    workers = box.workers(6)
    box.forget_workers()
    assert_world(workers, 2, 2, 2)
    assert {worker["TORCHELASTIC_RESTART_COUNT"] for worker in workers} == {str(attempt)}
    return workers


@pytest.mark.parametrize("nodes, with_daemon", [("3", False), ("2:3", True)],
                         ids=["embedded", "elastic with a daemon"])
def test_restarts_leave_nothing_behind(box, network, nodes, with_daemon):
    hosts = network.hosts(3)
    daemons = [box.start_daemon(listen=":29400", on=hosts[0])] if with_daemon else []
    launchers = [
        box.start(f"rankrun --nnodes {nodes} --nproc-per-node 2 --rdzv-backend c10d "
                  f"--rdzv-endpoint node1 --max-restarts {RESTARTS} --tee 3 "
                  "--restart-backoff off "
                  f"--no-python bash fail_in_turn.sh {PERIOD}", on=host) for host in hosts]
    programs = launchers + daemons
    first, memory = {}, []
    for sample in range(1, SAMPLES + 1):
        workers = await_puppets(box, launchers, sample * PERIOD)
        holdings = stable_resource_counts(box, programs, first)
        first = first or holdings
        memory.append([memory_kib_of(program.pid) for program in programs])
        print(f"\nafter {sample * PERIOD} restarts: {holdings}, KiB: {memory[-1]}", end="")
        if sample < SAMPLES:
            workers[sample * PERIOD % 3 * 2].order("exit:1")
    order_all(workers, "exit:0")
    all_exit(launchers, 0)
    assert not list(box.dir.glob("broken-*"))
    assert not list(box.tmp.iterdir())
    assert set(box.survivors()) == {daemon.pid for daemon in daemons}
    assert all(last <= early + MEMORY_SLACK_KIB for early, last in zip(memory[0], memory[-1]))
    for program in programs:
        box.drop_transcript(program)
