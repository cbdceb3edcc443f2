"""Who gets into a run, and what a stray connection does to it."""

import pytest

from harness.isolation import OTHER_USER_ID, require_root
from harness.nodes import all_exit, start_static
from harness.ports import free_port
from harness.waiting import wait_until
from harness.workers import assert_world, order_all

TOKEN = "correct-horse-battery-staple"


@pytest.fixture
def start_node(box):
    port = free_port()

    def start(flags, **options):
        return box.start(f"rankrun --nnodes 2 --master-port {port} {flags}", **options)

    return start


@pytest.mark.parametrize("flags, address", [("", "localhost"), ("--local-addr [::1]", "::1")])
def test_master_addr_is_loopback_on_one_node(box, flags, address):
    box.run(f"rankrun {flags} reach_master.py")
    assert box.workers(1)[0]["MASTER_ADDR"] == address


def test_one_node_serves_only_its_own_user_under_its_own_name(box, network):
    own, other = network.hosts(2)
    launcher = box.start("rankrun puppet.py", on=own)
    [worker] = box.workers(1)
    endpoint = f"node1:{worker['MASTER_PORT']}"
    ping, status = f"python3 try_port.py {endpoint} ping", f"rankctl status --endpoint {endpoint}"
    for outsider in {"on": own, "uid": OTHER_USER_ID}, {"on": other}, {"on": other, "uid": 0}:
        assert box.run(ping, **outsider).out == "refused\n"
        answer = box.start(status, **outsider)
        assert answer.wait() != 0 and "puppet.py" not in answer.out
    assert box.run(ping, on=own).out == "served\n"
    box.run(status, on=own).prints("puppet.py")
    worker.order("exit:0")
    launcher.exits(0)


def test_a_token_does_not_open_a_run_of_one_node_to_other_hosts(box, network):
    own, other = network.hosts(2)
    env = {"RANKRUN_TOKEN": TOKEN}
    box.start("rankrun puppet.py", on=own, env=env)
    status = f"rankctl status --endpoint node1:{box.workers(1)[0]['MASTER_PORT']}"
    answer = box.start(status, on=other, env=env)
    assert answer.wait() != 0 and "puppet.py" not in answer.out
    box.run(status, on=own, env=env).prints("puppet.py")


def test_the_store_of_one_node_refuses_another_user(box):
    require_root("a second user")
    box.start("rankrun puppet.py")
    ping = f"python3 try_port.py {box.workers(1)[0]['MASTER_PORT']} ping"
    assert box.run(ping, uid=OTHER_USER_ID).out == "refused\n"
    assert box.run(ping).out == "served\n"


@pytest.mark.parametrize("nodes", [1, 2])
def test_noise_on_any_port_closes_only_that_connection(box, nodes):
    launchers = start_static(box, "puppet.py", count=nodes)
    workers = box.workers(nodes)
    for port in {port for _, port in box.listening_ports()}:
        box.start(f"python3 try_port.py {port} hold").prints("holding")
        box.run(f"python3 try_port.py {port} noise")
    assert box.run(f"python3 try_port.py {workers[0]['MASTER_PORT']} ping").out == "served\n"
    order_all(workers, "exit:0")
    for launcher in all_exit(launchers, 0):
        assert len(launcher.messages) <= 2, "the start line and at most one warning"


def test_noise_while_the_run_forms(box, start_node):
    first = start_node("--node-rank 0 record.py")
    for _, port in wait_until(box.listening_ports, "the coordinator"):
        box.run(f"python3 try_port.py {port} noise")
    all_exit([start_node("--node-rank 1 record.py"), first], 0)


@pytest.mark.parametrize("flags, fact", [
    ("--nnodes 3", "--nnodes"), ("--rdzv-id other", "other")])
def test_a_member_of_another_run_is_refused(box, start_node, flags, fact):
    first = start_node("--node-rank 0 record.py")
    start_node(f"--node-rank 1 {flags} --report r.json record.py").exits(125).says(fact)
    assert box.json("r.json")["cause"]["kind"] == "refused"
    all_exit([start_node("--node-rank 1 record.py"), first], 0)
    assert_world(box.workers(), 1, 1)


def test_a_second_job_does_not_join_an_elastic_run_that_has_started(box):
    command = (f"rankrun --nnodes 1:2 --rdzv-backend c10d --rdzv-endpoint localhost:{free_port()} "
               "--rdzv-conf last_call_timeout=0")
    first = box.start(f"{command} puppet.py")
    [worker] = box.workers(1)
    box.run(f"{command} record.py", code=125).says("another script", "--rdzv-id")
    worker.order("exit:0")
    first.exits(0)
    assert len(box.workers()) == 1


def test_a_node_rank_that_is_in_use_cannot_be_taken(box, start_node):
    launchers = [start_node(f"--node-rank {node} puppet.py") for node in (0, 1)]
    workers = box.workers(2)
    start_node("--node-rank 1 puppet.py").exits(125)
    order_all(workers, "exit:0")
    all_exit(launchers, 0)


@pytest.mark.parametrize("env", [{}, {"RANKRUN_TOKEN": "another-token-altogether"}],
                         ids=["none", "wrong"])
def test_only_the_token_opens_a_run_that_has_one(box, start_node, env):
    box.write("token", TOKEN + "\n").chmod(0o600)
    first = start_node("--node-rank 0 --token-file token --verbose record.py")
    start_node("--node-rank 1 record.py", env=env).exits(125).says("token")
    second = start_node("--node-rank 1 record.py", env={"RANKRUN_TOKEN": TOKEN})
    for launcher in all_exit([first, second], 0):
        assert "unauthenticated" not in launcher.err and TOKEN not in launcher.err


def test_a_member_with_a_token_refuses_a_coordinator_without(box, start_node):
    start_node("--node-rank 0 record.py")
    second = start_node("--node-rank 1 record.py", env={"RANKRUN_TOKEN": TOKEN})
    second.exits(125).says("token")
    assert not box.workers()


def test_a_dry_run_does_not_show_the_token(box):
    plan = box.run("rankrun --dry-run record.py", env={"RANKRUN_TOKEN": TOKEN})
    assert plan.out and TOKEN not in plan.out + plan.err
