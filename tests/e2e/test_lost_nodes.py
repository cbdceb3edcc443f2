"""A node that exits is lost at once, and a silent one only after a while."""

import signal
from subprocess import PIPE, STDOUT

import pytest

from harness.nodes import all_exit, start_static
from harness.ports import free_port
from harness.waiting import TIMEOUT_SECS, let_time_pass
from harness.workers import order_all


def start(box, hosts, flags):
    launchers = start_static(box, f"{flags} --report NODE.json puppet.py child",
                             count=len(hosts), hosts=hosts)
    return launchers, box.workers(len(hosts))


@pytest.mark.parametrize("node", [0, 2], ids=["coordinator", "member"])
def test_a_killed_launcher_ends_the_run_at_once(box, network, node):
    launchers, _ = start(box, network.hosts(3), "--node-timeout 10m")
    launchers.pop(node).signal(signal.SIGKILL)
    for launcher in all_exit(launchers, 125, timeout=10):
        launcher.says(f"node{node + 1}")
    assert box.json("1.json")["cause"].items() >= {
        "kind": "node_lost", "node": f"node{node + 1}", "rank": None}.items()
    box.assert_no_process_left()


@pytest.mark.parametrize("node, flags", [
    (0, "--node-timeout 2"), (2, "--node-timeout 2"),
    (2, "--rdzv-conf keep_alive_interval=1,keep_alive_max_attempt=2"),
], ids=["coordinator", "member", "keep alive"])
def test_a_silent_node_is_lost_on_both_sides(box, network, node, flags):
    hosts = network.hosts(3)
    launchers, _ = start(box, hosts, flags)
    hosts[node].unplug()
    all_exit(launchers, 125, timeout=20)
    assert box.json("1.json")["cause"].items() >= {
        "kind": "node_lost", "node": hosts[node].name}.items()
    box.assert_no_process_left()


def test_by_default_a_long_silence_only_warns_and_can_heal(box, network):
    hosts = network.hosts(2)
    launchers, workers = start(box, hosts, "")
    hosts[1].unplug()
    launchers[0].says("(?s)\n.*node2", timeout=60)
    hosts[1].plug_in()
    order_all(workers, "exit:0")
    all_exit(launchers, 0, timeout=60)


def test_a_failure_during_a_silence_arrives_afterwards(box, network):
    hosts = network.hosts(2)
    launchers, workers = start(box, hosts, "")
    hosts[1].unplug()
    workers[1].order("exit:42")
    workers[1].wait_for_end()
    hosts[1].plug_in()
    all_exit(launchers, 42)


def test_a_broken_connection_is_made_again(box, network):
    hosts = network.hosts(2)
    launchers, workers = start(box, hosts, "")
    if not hosts[1].admin(f"ss --kill --no-header --tcp dst {hosts[0].address}"):
        pytest.skip("this kernel cannot close another process's socket")
    order_all(workers, "exit:0")
    all_exit(launchers, 0)
    assert len(box.workers()) == 2


def test_time_spent_stopped_does_not_count_against_peers(box):
    launchers = start_static(box, "--node-timeout 3 puppet.py")
    workers = box.workers(2)
    for launcher in launchers:
        launcher.signal(signal.SIGSTOP)
    let_time_pass(5)
    for launcher in launchers:
        launcher.signal(signal.SIGCONT)
        let_time_pass(0.3)
    order_all(workers, "exit:0")
    all_exit(launchers, 0)


def test_a_launcher_whose_output_is_stuck_does_not_look_dead(box):
    command = (f"rankrun --nnodes 2 --master-port {free_port()} --node-timeout 2 "
               f"--tee 1 --node-rank NODE puppet.py say:{'x' * 100000}")
    first = box.start(command.replace("NODE", "0"))
    stuck = box.start(command.replace("NODE", "1"), stdout=PIPE, stderr=STDOUT)
    workers = box.workers(2)
    let_time_pass(4)
    order_all(workers, "exit:0")
    stuck.popen.communicate(timeout=TIMEOUT_SECS)
    all_exit([first, stuck], 0)
