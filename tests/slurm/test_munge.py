"""Without a token, MUNGE admits only the job's own user."""

import contextlib
import re

import pytest

from harness.attempts import next_attempt
from harness.faults import threads_of
from harness.isolation import OTHER_USER_ID
from harness.nodes import all_exit, step_variables
from harness.waiting import let_time_pass
from harness.workers import order_all

SOCKET = "/run/munge/munge.socket.2"


@contextlib.contextmanager
def munged_away(host):
    """As while it restarts, its socket is gone."""
    host.admin(f"mv {SOCKET} {SOCKET}.away")
    try:
        yield
    finally:
        host.admin(f"mv {SOCKET}.away {SOCKET}")


def start_node(box, slurm, node, arguments, count=2, **options):
    return box.start(f"rankrun {arguments}", on=slurm.cluster.host(f"node{node + 1}"),
                     env=step_variables(node, count, f"node[1-{count}]"), **options)


def test_another_user_cannot_take_a_place(box, slurm):
    first = start_node(box, slurm, 0, "--no-python true")
    start_node(box, slurm, 1, "--no-python true", uid=OTHER_USER_ID).exits(125)
    all_exit([start_node(box, slurm, 1, "--no-python true"), first], 0)


def test_a_successor_refuses_another_user_too(box, slurm):
    for node in range(3):
        start_node(box, slurm, node, "--nnodes 2:3 puppet.py", count=3)
    first = next_attempt(box, ["node1", "node2", "node3"])
    slurm.cluster.host("node1").admin("pkill -KILL --oldest --exact rankrun")
    second = next_attempt(box, ["node3", "node2"], after=first)
    ports = re.findall(r':(\d+) .*"rankrun"', slurm.cluster.host("node2").admin("ss -Hltnp"))
    assert ports
    for port in ports:
        slurm.run(f"rankctl status --endpoint node2:{port}", code=125, uid=OTHER_USER_ID)
        slurm.run(f"rankctl status --endpoint node2:{port}").prints("running")
    order_all(second, "exit:0")


@pytest.mark.parametrize("name", ["node1", "node2"])
def test_a_connection_that_breaks_while_munged_is_away_is_made_later(box, slurm, name):
    launchers = [start_node(box, slurm, node, "puppet.py") for node in range(2)]
    workers = box.workers(2)
    with munged_away(slurm.cluster.host(name)):
        if not slurm.cluster.host("node2").admin("ss --kill --no-header --tcp dst 10.77.0.1"):
            pytest.skip("this kernel cannot close another process's socket")
        let_time_pass(1)
    order_all(workers, "exit:0")
    all_exit(launchers, 0)


def test_a_node_waits_for_the_coordinators_munged(box, slurm):
    first = start_node(box, slurm, 0, "--verbose --no-python true")
    first.says("reached")
    with munged_away(slurm.cluster.host("node1")):
        second = start_node(box, slurm, 1, "--no-python true")
        second.says("waiting for the coordinator.*MUNGE")
    all_exit([first, second], 0)


def test_a_daemon_that_is_to_use_munge_does_not_start_without_it(box, slurm):
    host = slurm.cluster.host("node1")
    with munged_away(host):
        box.run("rendezvousd --listen 127.0.0.1:0 --auth munge", on=host, code=2).says("munged")


def test_forged_credentials_take_few_threads_of_a_daemon_whose_munged_hangs(box, slurm):
    host = slurm.cluster.host("node1")
    daemon = box.start_daemon("--auth munge", on=host)
    [pid] = [pid for pid, words in box.survivors().items() if words.startswith("rendezvousd")]
    host.admin("kill -STOP $(cat /run/munge/munged.pid)")
    try:
        box.start(f"python3 crowd.py forged {daemon.endpoint.split(':')[1]}",
                  on=host).prints("holding")
        assert 2 < threads_of(pid) <= 10
    finally:
        host.admin("kill -CONT $(cat /run/munge/munged.pid)")
    all_exit([box.start(f"rankrun --nnodes 2 --rdzv-backend c10d --rdzv-endpoint "
                        f"{daemon.endpoint} record.py", on=host) for _ in range(2)], 0)
