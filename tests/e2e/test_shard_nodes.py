"""--shards on several nodes, some of which are lost."""

import signal

import pytest

from harness.nodes import all_exit, start_static
from harness.ports import free_port
from harness.shards import Gate, assert_complete, command, results, started, starts
from harness.waiting import wait_until

COUNT = 12
FLAGS = f"--shards {COUNT} --nproc-per-node 2"
# Four shards finish, and then each slot holds one.
HOLD = "((shard < 4)) || pass gate"


def start(box, network, nodes, flags="--shard-dir out"):
    """Returns the hosts, their launchers and the gate, once every slot waits there."""
    hosts, gate = network.hosts(nodes), Gate(box)
    launchers = start_static(box, f"{FLAGS} {flags} --report NODE.json {command(box, HOLD)}",
                             count=nodes, hosts=hosts)
    starts(box, 4 + 2 * nodes)
    return hosts, launchers, gate


def held_by(box, *hosts):
    return [start.shard for start in starts(box) if start.shard >= 4 and start.host in hosts]


def test_two_nodes_share_the_queue(box, network):
    _, launchers, gate = start(box, network, 2)
    gate.open()
    all_exit(launchers, 0)
    assert started(box) == list(range(COUNT))
    assert {(start.rank, start.host) for start in starts(box)} == {
        (0, "node1"), (1, "node1"), (2, "node2"), (3, "node2")}
    assert_complete(box, COUNT)


def test_every_node_ends_with_the_same_failures(box, network):
    script = command(box, "((shard % 5)) || exit 7")
    launchers = start_static(box, f"{FLAGS} --max-restarts 1 {script}", hosts=network.hosts(2))
    for launcher in all_exit(launchers, 7):
        launcher.says("3 of 12 shards failed: 0, 5, 10")
    assert started(box) == sorted([*range(COUNT), 0, 5, 10])


def test_a_slow_shard_is_copied_to_another_node(box, network):
    script = command(box, """if ((shard == 1)); then
        first && touch slow.$HOSTNAME
        [[ ! -e slow.$HOSTNAME ]] || sleep 600
    fi""")
    all_exit(start_static(box, f"--shards 8 --shard-dir out --nproc-per-node 2 --speculate "
                          f"{script}", hosts=network.hosts(2)), 0)
    assert {start.host for start in starts(box) if start.shard == 1} == {"node1", "node2"}
    assert_complete(box, 8)


@pytest.mark.parametrize("flags", ["", "--shard-dir out"])
def test_nodes_are_lost_one_by_one_and_only_their_shards_run_again(box, network, flags):
    _, launchers, gate = start(box, network, 3, flags)
    again = held_by(box, "node2", "node3")
    for node in 3, 2:
        launchers.pop().signal(signal.SIGKILL)
        launchers[0].says(f"lost node{node}")
    gate.open()
    launchers[0].exits(0)
    assert started(box) == sorted([*range(COUNT), *again])
    assert box.json("0.json").items() >= {"restarts": 0, "cause": None}.items()
    if flags:
        assert_complete(box, COUNT)


def test_a_silent_node_stops_its_commands_before_they_run_elsewhere(box, network):
    hosts, launchers, gate = start(box, network, 2, "--shard-dir out --node-timeout 2")
    again = held_by(box, "node2")
    hosts[1].unplug()
    launchers[0].says("lost node2")
    assert not {start.pid for start in starts(box) if start.host == "node2"} & {*box.survivors()}
    gate.open()
    launchers[0].exits(0)
    hosts[1].plug_in()
    launchers[1].exits(125)
    assert started(box) == sorted([*range(COUNT), *again])
    assert_complete(box, COUNT)


def test_a_node_that_was_cut_off_gets_shards_again(box, network):
    hosts, launchers, gate = start(box, network, 2, "--shard-dir out --node-timeout 2")
    before = len(held_by(box, "node2"))
    hosts[1].unplug()
    launchers[0].says("lost node2")
    hosts[1].plug_in()
    wait_until(lambda: len(held_by(box, "node2")) > before, "node2 to get a shard")
    gate.open()
    all_exit(launchers, 0)
    assert_complete(box, COUNT)


@pytest.mark.parametrize("nodes, killed", [(2, [0]), (3, [0]), (3, [2, 0])])
def test_another_node_takes_over_from_the_coordinator(box, network, nodes, killed):
    _, launchers, gate = start(box, network, nodes, "--shard-dir out --verbose")
    for node in killed:
        launchers.pop(node).signal(signal.SIGKILL)
        launchers[0 if node == 0 else 1].says("takes over" if node == 0 else "has 2 voters")
    gate.open()
    all_exit(launchers, 0)
    assert started(box)[:5] == [0, 1, 2, 3, 4]
    assert not any("are finished in" in launcher.err for launcher in launchers)
    assert_complete(box, COUNT)


def test_shards_finished_during_a_broken_connection_are_reported_after_it(box, network):
    hosts, launchers, gate = start(box, network, 2)
    unreported = held_by(box, "node2")
    hosts[1].unplug()
    gate.open()
    wait_until(lambda: len(results(box)) == COUNT, f"node2 to finish {unreported}")
    if not hosts[1].admin(f"ss --kill --no-header --tcp dst {hosts[0].address}"):
        pytest.skip("this kernel cannot close another process's socket")
    hosts[1].plug_in()
    all_exit(launchers, 0)
    assert started(box) == list(range(COUNT))


def test_a_restarted_daemon_rebuilds_the_queue(box):
    gate, script, listen = Gate(box), command(box, HOLD), f"127.0.0.1:{free_port()}"
    daemon = box.start_daemon(listen=listen)
    launchers = [
        box.start(f"rankrun --nnodes 2 --rdzv-backend c10d --rdzv-endpoint {listen} "
                  f"--rdzv-id job {FLAGS} {script}")
        for _ in range(2)]
    starts(box, 8)
    daemon.signal(signal.SIGKILL)
    daemon.wait()
    box.start_daemon(listen=listen)
    gate.open()
    all_exit(launchers, 0)
    assert started(box) == list(range(COUNT))


def test_a_spare_replaces_a_lost_node(box, network):
    gate, script = Gate(box), command(box, HOLD)
    launchers = [box.start(f"rankrun --nnodes 2 --spares 1 --node-rank {node} --master-addr node1 "
                           f"{FLAGS} --shard-dir out {script}", on=host)
                 for node, host in enumerate(network.hosts(3))]
    starts(box, 8)
    launchers.pop(1).signal(signal.SIGKILL)
    wait_until(lambda: held_by(box, "node3"), "the spare to work")
    gate.open()
    all_exit(launchers, 0)
    assert_complete(box, COUNT)


def test_a_signal_to_any_node_stops_the_run(box, network):
    _, launchers, _gate = start(box, network, 2)
    launchers[1].signal(signal.SIGTERM)
    all_exit(launchers, 143)
    assert results(box) == [0, 1, 2, 3]
    box.assert_no_process_left()


def test_a_node_that_fails_every_shard_is_set_aside_and_costs_none(box):
    gate = Gate(box)
    body = "((RANK < 4)) || exit 1; pass gate"
    launchers = start_static(
        box, f"--shards 60 --nproc-per-node 2 --shard-dir out {command(box, body)}", count=3)
    wait_until(lambda: launchers[2].err.count("exit 1") >= 3, "three failures")
    gate.open()
    all_exit(launchers, 0)
    assert launchers[0].err.count("is set aside") == 1
    assert results(box) == list(range(60))
