"""Nodes find each other whatever the names and addresses look like."""

import signal

import pytest

from harness.attempts import next_attempt
from harness.nodes import all_exit, start_static, step_variables
from harness.plan import coordinator_ports, dry_run
from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.workers import assert_world, order_all, values


def start_c10d(box, hosts, endpoint, arguments="reach_master.py", **options):
    return [box.start(f"rankrun --nnodes {len(hosts)} --rdzv-backend c10d "
                      f"--rdzv-endpoint {endpoint} {arguments}", on=host, **options)
            for host in hosts]


def assert_silent_success(launchers):
    for launcher in all_exit(launchers, 0, timeout=20):
        assert len(launcher.err.splitlines()) <= 1


@pytest.fixture
def loopback_named_hosts(network):
    """Makes hosts as Debian installs them: each host's own name is a loopback address."""
    first, second = network.hosts(2)
    first.set_hosts(f"127.0.1.1 node1\n{second.address} node2\n")
    second.set_hosts(f"{first.address} node1\n127.0.1.1 node2\n")
    return first, second


@pytest.mark.parametrize("backend", ["static", "c10d"])
def test_gloo_connects_where_own_names_are_loopback(
        box, loopback_named_hosts, new_torch, backend):
    launchers = (
        start_c10d(box, loopback_named_hosts, "node1", "all_reduce.py") if backend == "c10d"
        else start_static(box, "all_reduce.py", hosts=loopback_named_hosts, address="node1"))
    all_exit(launchers, 0, timeout=TORCH_TIMEOUT_SECS)
    assert [launcher.out for launcher in launchers] == ["sum 3\n"] * 2


@pytest.mark.parametrize("env, expected", [
    ({}, "eth0"), ({"GLOO_SOCKET_IFNAME": "ib0"}, "ib0")], ids=["unset", "the user's"])
def test_gloos_interface_is_set_unless_the_user_did(
        box, loopback_named_hosts, env, expected):
    all_exit(start_c10d(box, loopback_named_hosts, "node1", env=env), 0)
    assert values(box.workers(), "GLOO_SOCKET_IFNAME") == [expected] * 2


def test_gloos_interface_stays_unset_where_names_are_not_loopback(box, network):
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
    assert values(box.workers(), "MASTER_ADDR") == ["node1"] * 2


def assert_pytorch_sums(launchers):
    all_exit(launchers, 0, timeout=TORCH_TIMEOUT_SECS)
    total = sum(range(1, len(launchers) + 1))
    assert [launcher.out for launcher in launchers] == [f"sum {total}\n"] * len(launchers)


@pytest.fixture
def dual_stack_hosts(network):
    """Each name has both kinds of address, and the resolver lists IPv6 first."""
    hosts = network.hosts(2)
    for number, host in enumerate(hosts, 1):
        host.admin(f"ip address add fd00::{number}/64 nodad dev eth0")
        host.set_etc("host.conf", "multi on\n")
        host.set_etc("gai.conf", "precedence ::/0 40\nprecedence ::ffff:0:0/96 10\n")
        host.set_hosts("fd00::1 node1\nfd00::2 node2\n10.78.0.1 node1\n10.78.0.2 node2\n")
    return hosts


@pytest.mark.parametrize("endpoint", ["node1", "node2"])
def test_ipv4_is_preferred_where_a_name_has_both(box, dual_stack_hosts, endpoint):
    assert_silent_success(start_c10d(box, dual_stack_hosts, endpoint))
    assert values(box.workers(), "MASTER_ADDR") == ["10.78.0.1"] * 2


def test_ipv4_is_preferred_though_ipv6_is_first_to_find_a_late_coordinator(box, dual_stack_hosts):
    first, second = dual_stack_hosts
    command = "rankrun --nnodes 2 --rdzv-backend c10d --rdzv-endpoint node1 reach_master.py"
    # The answers to IPv4 are lost for now, so that attempt waits for a retransmission.
    first.admin(f"ip route add blackhole {second.address}")
    early = box.start(command, on=second)
    early.wait_for(lambda: first.address in second.admin("ss -Htn state syn-sent"))
    first.admin(f"ip route del blackhole {second.address}")
    all_exit([box.start(command, on=first), early], 0)
    assert values(box.workers(), "MASTER_ADDR") == [first.address] * 2


@pytest.mark.parametrize("route", ["blackhole 10.78.0.2", "unreachable 10.78.0.1"],
                         ids=["no answer", "no route"])
def test_ipv6_serves_where_ipv4_does_not_get_through(box, dual_stack_hosts, route):
    dual_stack_hosts["unreachable" in route].admin(f"ip route add {route}")
    assert_silent_success(start_c10d(box, dual_stack_hosts, "node1"))
    assert values(box.workers(), "MASTER_ADDR") == ["node1"] * 2


def test_master_addr_fits_a_url_though_the_endpoint_is_ipv6(box, dual_stack_hosts, new_torch):
    assert_pytorch_sums(start_c10d(box, dual_stack_hosts, "[fd00::1]", "use_master_address.py"))


@pytest.mark.parametrize("entry, expected", [
    ("10.78.0.1 node1", ["node1", "node1"]),
    ("127.0.1.1 node1", ["10.78.0.1", "fd00::1"]),
    ("10.78.0.9 node1", ["10.78.0.1", "fd00::1"]),
    ("", ["10.78.0.1", "fd00::1"]),
], ids=["its IPv4 address", "loopback", "another host", "unknown"])
def test_a_name_replaces_ipv6_only_if_it_leads_to_rank_0(box, dual_stack_hosts, entry, expected):
    for host in dual_stack_hosts:
        host.set_hosts(f"{entry}\n")
    assert_silent_success(start_c10d(box, dual_stack_hosts, "[fd00::1]"))
    assert values(box.workers(), "MASTER_ADDR") == expected


def test_ipv6_stays_if_the_look_up_of_the_name_is_never_answered(box, network):
    hosts = network.hosts(2, subnet="fd00::")
    for host in hosts:
        box.start("python3 hold_ports.py udp 53", on=host, uid=0).prints("holding")
        host.set_hosts("")
        host.ask_dns_at_loopback()
    assert_silent_success(start_c10d(box, hosts, "[fd00::1]"))
    assert values(box.workers(), "MASTER_ADDR") == ["fd00::1"] * 2


@pytest.fixture
def docker_hosts(network):
    """Each has docker0 as its first interface, and its own name is a loopback address."""
    hosts = network.hosts(3)
    for host in hosts:
        host.admin("ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0;"
                   "ip link set eth0 down; ip link set eth0 name old; ip address flush dev old;"
                   "ip link add eth0 up type bridge; ip link set old master eth0 up;"
                   f"ip address add {host.address}/24 dev eth0")
        host.set_hosts("".join(f"{'127.0.1.1' if other is host else other.address} {other.name}\n"
                               for other in hosts))
    return hosts


def forward(box, host, arguments):
    box.start(f"python3 forward.py {arguments}", on=host).prints("forwarding")


def tunnel(box, host, server):
    """Forwards localhost:7000 of the host to the server's loopback, as ssh -L does."""
    forward(box, server, f"{server.address}:2222 127.0.0.1:29400")
    forward(box, host, f"127.0.0.1:7000 {server.address}:2222")


C10D = "--rdzv-backend c10d --rdzv-endpoint"
GUEST = "--rdzv-conf is_host=0"


def through_a_tunnel(box, hosts):
    tunnel(box, hosts[1], hosts[0])
    return f"{C10D} localhost", f"{C10D} localhost:7000 {GUEST}"


def through_a_tunnel_at_docker0(box, hosts):
    forward(box, hosts[1], "172.17.0.1:29400 10.78.0.1:29400")
    return f"{C10D} localhost", f"{C10D} 172.17.0.1 {GUEST}"


def rank_0_through_a_tunnel(box, hosts):
    tunnel(box, hosts[0], hosts[1])
    return f"{C10D} localhost:7000 {GUEST}", f"{C10D} localhost"


def static_through_a_tunnel(box, hosts):
    tunnel(box, hosts[1], hosts[0])
    return "--node-rank 0 --master-port 29400", "--node-rank 1 --master-port 7000"


def through_a_proxy(box, hosts):
    forward(box, hosts[2], "10.78.0.3:29400 10.78.0.1:29400")
    return f"{C10D} node1", f"{C10D} node3"


def static_through_another_port_of_a_proxy(box, hosts):
    hosts[2].admin("ip address add 10.78.0.33/24 dev eth0")
    forward(box, hosts[2], "10.78.0.3:7000 10.78.0.1:29500 10.78.0.33")
    return "--node-rank 0", "--node-rank 1 --master-addr node3 --master-port 7000"


def all_through_a_proxy_to_a_daemon(box, hosts):
    box.start_daemon(listen="127.0.0.1:29400", on=hosts[2])
    forward(box, hosts[2], "10.78.0.3:7000 127.0.0.1:29400")
    return [f"{C10D} node3:7000"] * 2


def all_from_one_address_of_a_proxy(box, hosts):
    hosts[2].admin("ip address add 10.78.0.33/24 dev eth0")
    box.start_daemon(listen="10.78.0.33:29400", on=hosts[2])
    forward(box, hosts[2], "10.78.0.3:7000 10.78.0.33:29400 10.78.0.33")
    return [f"{C10D} node3:7000"] * 2


def a_daemon_on_rank_0s_host(box, hosts):
    box.start_daemon(listen=":29400", on=hosts[0])
    tunnel(box, hosts[1], hosts[0])
    return f"{C10D} localhost", f"{C10D} localhost:7000 {GUEST}"


def a_daemon_on_the_other_host(box, hosts):
    box.start_daemon(listen=":29400", on=hosts[1])
    return f"{C10D} node2", f"{C10D} localhost"


def node_0_says(address):
    def prepare(box, hosts):
        return f"--node-rank 0 --master-addr {address}", "--node-rank 1 --master-addr 10.78.0.1"

    return pytest.param(prepare, id=f"node 0 says {address}")


def local_addr(address):
    def prepare(box, hosts):
        return f"{C10D} node1 --local-addr {address}", f"{C10D} node1"

    return pytest.param(prepare, id=f"--local-addr {address}")


def start_pair(box, hosts, prepare, script):
    return [box.start(f"rankrun --nnodes 2 {flags} {script}", on=host)
            for host, flags in zip(hosts, prepare(box, hosts))]


@pytest.mark.parametrize("prepare", [
    through_a_tunnel, through_a_tunnel_at_docker0, rank_0_through_a_tunnel,
    static_through_a_tunnel, through_a_proxy, static_through_another_port_of_a_proxy,
    all_through_a_proxy_to_a_daemon, all_from_one_address_of_a_proxy,
    a_daemon_on_rank_0s_host, a_daemon_on_the_other_host,
    *map(node_0_says, ["localhost", "127.0.0.1", "0.0.0.0", "node1"]),
    *map(local_addr, ["127.0.0.1", "localhost", "[::1]"])])
def test_master_addr_is_rank_0s_host_however_the_endpoint_is_reached(box, docker_hosts, prepare):
    all_exit(start_pair(box, docker_hosts, prepare, "record.py"), 0)
    assert_world(box.workers(), 1, 1, hosts=["node1", "node2"])
    assert values(box.workers(), "MASTER_ADDR") == ["10.78.0.1"] * 2
    assert values(box.workers(), "GLOO_SOCKET_IFNAME") == ["eth0"] * 2


@pytest.mark.parametrize("prepare", [through_a_tunnel, all_through_a_proxy_to_a_daemon])
def test_pytorch_runs_though_the_endpoint_is_forwarded(box, docker_hosts, new_torch, prepare):
    assert_pytorch_sums(start_pair(box, docker_hosts, prepare, "use_master_address.py"))


def test_a_local_addr_is_replaced_only_where_its_name_is_loopback(box, docker_hosts):
    all_exit(start_pair(box, docker_hosts, *local_addr("node1").values, "reach_master.py"), 0)
    assert values(box.workers(), "MASTER_ADDR") == ["10.78.0.1", "node1"]


def test_launchers_of_one_host_keep_loopback(box, docker_hosts):
    all_exit(start_static(box, "reach_master.py", hosts=docker_hosts[:1] * 2,
                          address="127.0.0.1"), 0)
    assert values(box.workers(), "MASTER_ADDR") == ["127.0.0.1"] * 2
    assert values(box.workers(), "GLOO_SOCKET_IFNAME") == [None] * 2


def test_nodes_that_came_through_tunnels_find_the_new_coordinator_after_failover(box, docker_hosts):
    first, *others = docker_hosts
    forward(box, first, f"{first.address}:2222 127.0.0.1:29400")
    command = "rankrun --nnodes 2:3 --node-timeout 3 --max-restarts 1"
    coordinator = box.start(f"{command} {C10D} localhost puppet.py", on=first)
    for host in others:
        forward(box, host, f"127.0.0.1:7000 {first.address}:2222")
    launchers = [box.start(f"{command} {C10D} localhost:7000 {GUEST} puppet.py", on=host)
                 for host in others]
    workers = next_attempt(box, ["node1", "node2", "node3"])
    coordinator.signal(signal.SIGKILL)
    workers = next_attempt(box, ["node3", "node2"], after=workers)
    assert values(workers, "MASTER_ADDR") == ["10.78.0.3"] * 2
    order_all(workers, "exit:0")
    all_exit(launchers, 0)


OWN_NAME = """\
import datetime, os, socket, torch.distributed as dist
os.environ["MASTER_ADDR"] = socket.gethostname()
dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=60))
dist.barrier()
os.write(1, b"joined\\n")
dist.destroy_process_group()
"""


@pytest.mark.parametrize("address", ["10.78.0.1", "127.0.1.1"])
def test_a_script_on_one_node_may_use_the_nodes_own_name(box, network, new_torch, address):
    [host] = network.hosts(1)
    host.set_hosts(f"{address} node1\n")
    box.write("own_name.py", OWN_NAME)
    launcher = box.run("rankrun --nproc-per-node 2 own_name.py", on=host,
                       timeout=TORCH_TIMEOUT_SECS)
    assert launcher.out == "joined\n" * 2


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


def test_if_a_derived_port_is_taken_the_next_is_used(box, network):
    hosts, ports = network.hosts(2), step_ports(box)
    box.start(["python3", "hold_ports.py", "tcp", *ports[:2]], on=hosts[0]).prints("hold")
    all_exit(start_step(box, hosts, "reach_master.py"), 0, timeout=20)
    assert_world(box.workers(), 1, 1, hosts=["node1", "node2"])


def test_another_run_on_a_derived_port_is_skipped(box, network):
    hosts, ports = network.hosts(2), step_ports(box)
    other = box.start(f"rankrun --nnodes 2 --master-addr node1 --master-port {ports[0]} "
                      "--rdzv-id other puppet.py", on=hosts[0])
    other.wait_for(lambda: f":{ports[0]} " in hosts[0].admin("ss -ltn"))
    all_exit(start_step(box, hosts, "reach_master.py"), 0, timeout=20)
    assert_world(box.workers(), 1, 1)
    assert other.running
