"""Nodes find each other whatever the names and addresses look like."""

import pytest

from harness.nodes import all_exit, start_static, step_variables
from harness.plan import coordinator_ports, dry_run
from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.workers import assert_world, values


def start_c10d(box, hosts, endpoint, arguments="reach_master.py", **options):
    return [box.start(f"rankrun --nnodes {len(hosts)} --rdzv-backend c10d "
                      f"--rdzv-endpoint {endpoint} {arguments}", on=host, **options)
            for host in hosts]


def assert_silent_success(launchers):
    for launcher in all_exit(launchers, 0, timeout=20):
        assert len(launcher.err.splitlines()) <= 1


@pytest.fixture
def self_centred_hosts(network):
    """As Debian installs them: each host's own name is a loopback address."""
    first, second = network.hosts(2)
    first.set_hosts(f"127.0.1.1 node1\n{second.address} node2\n")
    second.set_hosts(f"{first.address} node1\n127.0.1.1 node2\n")
    return first, second


@pytest.mark.parametrize("backend", ["static", "c10d"])
def test_gloo_connects_where_own_names_are_loopback(
        box, self_centred_hosts, new_torch, backend):
    launchers = (
        start_c10d(box, self_centred_hosts, "node1", "all_reduce.py") if backend == "c10d"
        else start_static(box, "all_reduce.py", hosts=self_centred_hosts, address="node1"))
    all_exit(launchers, 0, timeout=TORCH_TIMEOUT_SECS)
    assert [launcher.out for launcher in launchers] == ["sum 3\n"] * 2


@pytest.mark.parametrize("env, expected", [
    ({}, "eth0"), ({"GLOO_SOCKET_IFNAME": "ib0"}, "ib0")], ids=["unset", "the user's"])
def test_gloos_interface_is_set_unless_the_user_did(
        box, self_centred_hosts, env, expected):
    all_exit(start_c10d(box, self_centred_hosts, "node1", env=env), 0)
    assert values(box.workers(), "GLOO_SOCKET_IFNAME") == [expected] * 2


def test_gloos_interface_stays_unset_where_names_are_sound(box, network):
    all_exit(start_c10d(box, network.hosts(2), "node1"), 0)
    assert values(box.workers(), "GLOO_SOCKET_IFNAME") == [None] * 2


@pytest.fixture
def twice_connected_hosts(network):
    hosts = network.hosts(2)
    for number, host in enumerate(hosts, 1):
        host.admin(f"ip address add 10.79.0.{number}/24 dev eth0")
        host.set_hosts("10.78.0.1 node1\n10.78.0.2 node2\n10.79.0.1 node1-ib\n")
    return hosts


def test_the_endpoint_is_a_second_name_of_the_host(box, twice_connected_hosts):
    assert_silent_success(start_c10d(box, twice_connected_hosts, "node1-ib"))
    assert_world(box.workers(), 1, 1)


def test_interface_chooses_the_network(box, twice_connected_hosts):
    all_exit(start_c10d(box, twice_connected_hosts, "node1",
                        "--interface 10.79.0.0/24 reach_master.py"), 0)
    assert values(box.workers(), "MASTER_ADDR") == ["10.79.0.1"] * 2


def test_the_endpoint_is_a_short_name_that_its_host_does_not_know(box, network):
    first, second = network.hosts(2)
    first.admin("hostname node1.cluster.test")
    first.set_hosts(f"{first.address} node1.cluster.test\n")
    assert_silent_success(start_c10d(box, [first, second], "node1"))
    assert_world(box.workers(), 1, 1)


def test_ipv6_is_off(box, network):
    hosts = network.hosts(2)
    for host in hosts:
        host.admin("echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6")
    assert_silent_success(start_c10d(box, hosts, "node1"))
    assert_silent_success([box.start("rankrun reach_master.py", on=hosts[0])])


@pytest.mark.parametrize("endpoint", ["node1", "[fd00::1]:29400"])
def test_there_is_only_ipv6(box, network, endpoint):
    hosts = network.hosts(2, subnet="fd00::")
    for host in hosts:
        host.admin("ip -4 address flush dev lo")
    assert_silent_success(start_c10d(box, hosts, endpoint))
    assert values(box.workers(), "MASTER_ADDR") == ["fd00::1"] * 2


def test_a_step_starts_though_no_look_up_is_ever_answered(box, network):
    hosts = network.hosts(2)
    for host in hosts:
        box.start("python3 hold_ports.py udp 53", on=host, uid=0).prints("holding")
        host.set_hosts("")
        host.ask_dns_at_loopback()
    assert_silent_success([
        box.start("rankrun reach_master.py", on=host, env={
            **step_variables(node, 2, "gpu[1-2]"),
            "SLURM_LAUNCH_NODE_IPADDR": hosts[0].address})
        for node, host in enumerate(hosts)])
    assert_world(box.workers(), 1, 1)


def test_the_first_node_of_a_list_is_found_without_scontrol(box, prefix):
    plan = dry_run(box, "--no-python x", f"/usr/bin/env PATH= {prefix}/bin/rankrun",
                   env=step_variables(3, 7, "gpu[008-011,020],big-a[1-2]"))
    assert "gpu008" in plan["coordinator"].value


def test_each_job_and_step_has_its_own_ports(box):
    env = step_variables(0, 2, "node[1-2]")
    first_ports = {
        coordinator_ports(dry_run(box, env={**env, **change}))[0]
        for change in ({}, {"SLURM_JOB_ID": "4712"}, {"SLURM_STEP_ID": "1"})}
    assert len(first_ports) == 3


def start_step(box, hosts, arguments, job=4711):
    return [box.start(f"rankrun {arguments}", on=hosts[node],
                      env=step_variables(node, 2, "node[1-2]", job)) for node in (1, 0)]


def step_ports(box):
    return coordinator_ports(dry_run(box, env=step_variables(0, 2, "node[1-2]")))


def test_a_derived_port_that_is_taken_gives_way_to_the_next(box, network):
    hosts, ports = network.hosts(2), step_ports(box)
    box.start(["python3", "hold_ports.py", "tcp", *ports[:2]], on=hosts[0]).prints("hold")
    all_exit(start_step(box, hosts, "reach_master.py"), 0, timeout=20)
    assert_world(box.workers(), 1, 1, hosts=["node1", "node2"])


def test_another_run_on_a_derived_port_is_passed_by(box, network):
    hosts, ports = network.hosts(2), step_ports(box)
    other = box.start(f"rankrun --nnodes 2 --master-addr node1 --master-port {ports[0]} "
                      "--rdzv-id other puppet.py", on=hosts[0])
    other.wait_for(lambda: f":{ports[0]} " in hosts[0].admin("ss -ltn"))
    all_exit(start_step(box, hosts, "reach_master.py"), 0, timeout=20)
    assert_world(box.workers(), 1, 1)
    assert other.running
