"""The store serves the run's own user on each node, and nobody else."""

import signal

import pytest

from harness.attempts import next_attempt
from harness.isolation import OTHER_USER_ID
from harness.nodes import start_static

# This client writes and leaves at once, so the launcher finds no live socket whose owner it
# could check.
WRITE_AND_LEAVE = """\
import socket, struct, sys
client = socket.create_connection((sys.argv[1], int(sys.argv[2])))
client.sendall(bytes.fromhex("00cef7853c01") + struct.pack("=Q2sQ6s", 2, b"/k", 6, b"theirs"))
if sys.argv[3] == "reset":
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
"""
COUNT_KEYS = """\
import socket, struct, sys
client = socket.create_connection((sys.argv[1], int(sys.argv[2])))
client.sendall(bytes.fromhex("00cef7853c07"))
print(*struct.unpack("=q", client.recv(8)))
"""


def assert_only_the_owner_is_served(box, endpoint, host):
    ping = f"python3 try_port.py {endpoint} ping"
    assert box.run(ping, on=host, uid=OTHER_USER_ID).out == "refused\n"
    assert box.run(ping, on=host).out == "served\n"


@pytest.mark.parametrize("subnet", ["10.78.0.", "fd00::"])
def test_each_node_vouches_for_its_own_user_alone(box, network, subnet):
    hosts = network.hosts(4, subnet)
    first, *_ = start_static(box, "puppet.py", count=3, hosts=hosts)
    endpoint = f"node1:{box.workers(3)[0]['MASTER_PORT']}"
    for host in hosts[:3]:
        assert_only_the_owner_is_served(box, endpoint, host)
    assert box.run(f"python3 try_port.py {endpoint} ping", on=hosts[3]).out == "refused\n"
    first.says("the store turned away a client")


@pytest.mark.parametrize("how", ["close", "reset"])
def test_what_another_user_writes_before_leaving_is_not_stored(box, network, how):
    hosts = network.hosts(2)
    first, second = start_static(box, "puppet.py", hosts=hosts)
    where = ["node1", box.workers(2)[0]["MASTER_PORT"]]
    second.signal(signal.SIGSTOP)
    box.run(["python3", "-c", WRITE_AND_LEAVE, *where, how], on=hosts[1], uid=OTHER_USER_ID)
    second.signal(signal.SIGCONT)
    assert box.run(["python3", "-c", COUNT_KEYS, *where], on=hosts[1]).out == "0\n"


def test_many_ranks_are_served_while_another_user_is_refused(box, network):
    hosts = network.hosts(2)
    start_static(box, "puppet.py", hosts=hosts)
    ping = f"python3 try_port.py node1:{box.workers(2)[0]['MASTER_PORT']} ping_many"
    outsider = box.start(ping, on=hosts[1], uid=OTHER_USER_ID)
    assert box.run(ping, on=hosts[1]).out == "300 of 300 served\n"
    assert outsider.exits(0).out == "0 of 300 served\n"


def test_a_client_waits_while_the_coordinator_is_away(box, network):
    *nodes, head = network.hosts(3)
    daemon = box.start_daemon(listen=":29400", on=head)
    for node in nodes:
        box.start("rankrun --nnodes 2 --rdzv-backend c10d --rdzv-endpoint node3 "
                  "--node-timeout 10 puppet.py", on=node)
    endpoint = f"node1:{box.workers(2)[0]['MASTER_PORT']}"
    assert_only_the_owner_is_served(box, endpoint, nodes[1])
    daemon.signal(signal.SIGKILL)
    assert_only_the_owner_is_served(box, endpoint, nodes[1])


def test_a_client_waits_for_a_launcher_that_is_stopped_and_a_line_says_so(box, network):
    hosts = network.hosts(2)
    first, second = start_static(box, "puppet.py", hosts=hosts)
    ping = f"python3 try_port.py node1:{box.workers(2)[0]['MASTER_PORT']} ping"
    second.signal(signal.SIGSTOP)
    client = box.start(ping, on=hosts[1])
    first.says(f"client of the store at {hosts[1].address} is waiting")
    second.signal(signal.SIGCONT)
    assert client.exits(0).out == "served\n"


def test_a_node_that_has_left_the_run_loses_the_store(box, network):
    hosts = network.hosts(3)
    *_, last = [box.start("rankrun --nnodes 2:3 --rdzv-backend c10d --rdzv-endpoint node1 "
                          "puppet.py", on=host) for host in hosts]
    workers = next_attempt(box, ["node1", "node2", "node3"])
    last.signal(signal.SIGTERM)
    endpoint = f"node1:{next_attempt(box, ['node1', 'node2'], after=workers)[0]['MASTER_PORT']}"
    assert box.run(f"python3 try_port.py {endpoint} ping", on=hosts[2]).out == "refused\n"
    assert_only_the_owner_is_served(box, endpoint, hosts[1])


def translate(host, hook, rule):
    host.admin(f"nft 'add table ip nat; add chain ip nat c {{ type nat hook {hook} priority 0; }};"
               f"add rule ip nat c {rule}'")


def hide_behind(hosts, address, flags=""):
    """The first host sees the others at this address, as if they were behind one NAT router."""
    translate(hosts[0], "input", f"iifname eth0 snat to {address} {flags}")


@pytest.mark.parametrize("kind", ["source", "destination"])
def test_other_users_are_told_apart_where_nat_keeps_the_ports(box, network, kind):
    hosts = network.hosts(3)
    address = "10.78.0.1" if kind == "source" else "10.78.0.99"
    if kind == "source":
        hide_behind(hosts, "10.78.0.99")
    for host in hosts if kind == "destination" else []:
        translate(host, "output", f"ip daddr {address} dnat to 10.78.0.1")
    start_static(box, "puppet.py", count=3, hosts=hosts, address=address)
    endpoint = f"{address}:{box.workers(3)[0]['MASTER_PORT']}"
    for host in hosts[1:]:
        box.start(f"python3 try_port.py {endpoint} hold", on=host).prints("holding")
    for host in hosts[1:]:
        assert_only_the_owner_is_served(box, endpoint, host)


def test_the_owner_is_served_where_nat_changes_the_ports(box, network):
    hosts = network.hosts(3)
    hide_behind(hosts, "10.78.0.99", "fully-random")
    start_static(box, "puppet.py", count=3, hosts=hosts)
    ping = f"python3 try_port.py node1:{box.workers(3)[0]['MASTER_PORT']} ping_many"
    for host in hosts[1:]:
        assert box.run(ping, on=host).out == "300 of 300 served\n"
