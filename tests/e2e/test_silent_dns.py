"""A name server that never answers."""

import signal

import pytest

from harness.attempts import next_attempt
from harness.faults import threads_of
from harness.nodes import all_exit
from harness.workers import order_all

C10D = "rankrun --rdzv-backend c10d --max-restarts 1 --verbose"


def silence_dns(box, hosts):
    for host in hosts:
        box.start("python3 hold_ports.py udp 53", on=host, uid=0).prints("holding")
        host.ask_dns_at_loopback()
        host.admin(": >/etc/hosts")


def test_a_run_outlasts_its_coordinator_without_dns(box, network):
    hosts = network.hosts(3)
    launchers = [box.start(f"{C10D} --nnodes 2:3 --rdzv-endpoint node1 --node-timeout 3 "
                           "puppet.py", on=host) for host in hosts]
    workers = next_attempt(box, ["node1", "node2", "node3"])
    silence_dns(box, hosts)
    launchers[0].signal(signal.SIGKILL)
    order_all(next_attempt(box, ["node3", "node2"], after=workers), "exit:0")
    all_exit(launchers[1:], 0, timeout=10)


def test_look_ups_do_not_pile_up_while_a_daemon_comes_and_goes(box, network):
    head, *hosts = network.hosts(3)
    daemon = box.start_daemon(listen=":29400", on=head)
    launchers = [box.start(f"{C10D} --nnodes 2 --rdzv-endpoint node1 puppet.py", on=host)
                 for host in hosts]
    workers = next_attempt(box, ["node2", "node3"])
    silence_dns(box, hosts)
    before = threads_of(launchers[0].pid)
    for _ in range(5):
        daemon.signal(signal.SIGKILL)
        daemon.wait()
        daemon = box.start_daemon("--verbose", listen=":29400", on=head)
        daemon.says("node2 joined", "node3 joined")
    assert threads_of(launchers[0].pid) == before + 1
    workers[0].order("exit:1")
    order_all(next_attempt(box, ["node2", "node3"], after=workers), "exit:0")
    all_exit(launchers, 0, timeout=10)


@pytest.mark.parametrize("flags", ["--rdzv-backend c10d --rdzv-endpoint node9",
                                   "--master-addr node9 --node-rank 1"])
def test_the_join_timeout_holds_for_a_name_that_is_never_found(box, network, flags):
    [host] = network.hosts(1)
    silence_dns(box, [host])
    box.run(f"rankrun --nnodes 2 --join-timeout 1 {flags} record.py", 125, timeout=10,
            on=host).says("node9.*being looked up")
