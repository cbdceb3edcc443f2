"""Several launchers form one run and end it together."""

import signal

import pytest

from harness.nodes import all_exit, start_static
from harness.ports import free_port, hold_port
from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.waiting import let_time_pass, wait_until
from harness.workers import assert_world, order_all, values


def test_static_ranks_follow_the_node_rank_whoever_starts_first(box, network):
    hosts = network.hosts(3)
    launchers = [
        box.start(f"rankrun --nnodes 3 --node-rank {node} --master-addr node3 "
                  f"--nproc-per-node {node + 1} reach_master.py", on=hosts[2 - node])
        for node in (2, 1, 0)]
    all_exit(launchers, 0)
    assert_world(box.workers(), 1, 2, 3, hosts=["node3", "node2", "node1"])
    assert set(values(box.workers(), "MASTER_ADDR")) == {"node3"}


def test_under_c10d_the_store_is_on_rank_0s_host_not_the_endpoints(box, network):
    hosts = network.hosts(3)
    all_exit([box.start("rankrun --nnodes 3 --rdzv-backend c10d --rdzv-endpoint node3 "
                        "reach_master.py", on=host) for host in hosts], 0)
    assert_world(box.workers(), 1, 1, 1, hosts=["node1", "node2", "node3"])
    assert set(values(box.workers(), "MASTER_ADDR")) == {hosts[0].address}


@pytest.mark.parametrize("flags", ["", "--no-store"])
def test_pytorch_runs_across_hosts(box, network, each_torch, flags):
    launchers = start_static(box, f"{flags} all_reduce.py", hosts=network.hosts(2))
    all_exit(launchers, 0, timeout=TORCH_TIMEOUT_SECS)
    assert [launcher.out for launcher in launchers] == ["sum 3\n"] * 2


@pytest.mark.parametrize("rank", [0, 5])
def test_a_failure_stops_every_node_with_one_verdict(box, network, rank):
    launchers = start_static(box, "--nproc-per-node 2 --report NODE.json puppet.py child",
                             count=3, hosts=network.hosts(3))
    culprit = box.workers(6)[rank]
    culprit.order("exit:42")
    for node, launcher in enumerate(all_exit(launchers, 42, timeout=10)):
        launcher.says(f"rank {rank} .*{culprit.host}.*42")
        # Each launcher takes the times by its own clock.
        untimed = {"attempts": None, "seconds": None}
        assert box.json(f"{node}.json") | untimed == box.json("0.json") | untimed
    assert box.json("0.json")["cause"]["node"] == culprit.host
    box.assert_no_process_left()


def test_a_node_that_has_succeeded_shares_a_later_failure(box):
    launchers = start_static(box, "puppet.py")
    early, late = box.workers(2)
    early.order("exit:0")
    early.wait_for_end()
    late.order("exit:7")
    all_exit(launchers, 7)


def test_rank_0_may_save_for_longer_than_any_timeout(box):
    launchers = start_static(
        box, "--node-timeout 2 --join-timeout 3 --shutdown-timeout 1 "
        "--rdzv-conf close_timeout=1 puppet.py count:TERM")
    saver, other = box.workers(2)
    other.order("exit:0")
    other.wait_for_end()
    let_time_pass(5)
    saver.order("exit:0")
    all_exit(launchers, 0)
    assert saver.signals == []


@pytest.mark.parametrize("node", [0, 1])
def test_term_to_one_launcher_stops_all_and_may_be_a_success(box, node):
    launchers = start_static(box, "puppet.py exit_on:TERM")
    box.workers(2)
    launchers[node].signal(signal.SIGTERM)
    all_exit(launchers, 0)


def test_all_nodes_restart_together_with_one_count(box):
    launchers = start_static(box, "--max-restarts 1 --report NODE.json puppet.py")
    for attempt, code in enumerate([3, 4]):
        workers = box.workers(2)
        assert values(workers, "TORCHELASTIC_RESTART_COUNT") == [str(attempt)] * 2
        box.forget_workers()
        workers[attempt].order(f"exit:{code}")
    all_exit(launchers, 4)
    assert box.json("1.json")["restarts"] == 1


def test_the_others_say_who_is_missing(box, network):
    hosts = network.hosts(4)
    launchers = [
        box.start(f"rankrun --nnodes 4 --node-rank {node} --master-addr node1 record.py",
                  on=hosts[node]) for node in (0, 1, 3)]
    for launcher in launchers:
        launcher.says("3 of 4", r"node\[1-2,4\]", r"missing\D*\b2\b", timeout=20)
    launchers.append(box.start(
        "rankrun --nnodes 4 --node-rank 2 --master-addr node1 record.py", on=hosts[2]))
    all_exit(launchers, 0)


@pytest.mark.parametrize("flags", [
    "--node-rank 0 --join-timeout 500ms", "--node-rank 1 --join-timeout 1",
    "--node-rank 0 --rdzv-conf timeout=1",
    "--rdzv-backend c10d --rdzv-conf join_timeout=1",
])
def test_a_run_that_never_forms_exits_125(box, flags):
    box.run(f"rankrun --nnodes 2 --rdzv-endpoint 127.0.0.1:{free_port()} {flags} "
            "--report r.json record.py", code=125)
    assert box.json("r.json")["cause"].items() >= {
        "kind": "join_timeout", "rank": None}.items()
    assert not box.workers()


def test_a_launcher_that_ends_alone_replaces_the_report_of_an_earlier_run(box):
    box.run("rankrun --report r.json record.py")
    box.run(f"rankrun --nnodes 2 --node-rank 1 --master-port {free_port()} --join-timeout 500ms "
            "--report r.json record.py", code=125)
    assert box.json("r.json").items() >= {"exit_code": 125, "made_alone": True}.items()


@pytest.mark.parametrize("flags", ["", "--nnodes 2"])
def test_a_named_port_that_is_taken_is_in_the_error(box, flags):
    with hold_port() as other:
        port = other.getsockname()[1]
        launcher = box.run(f"rankrun {flags} --master-port {port} record.py", code=125)
    launcher.says(rf"\b{port}\b")


@pytest.mark.parametrize("run_id", ["same", "other"])
def test_a_c10d_run_of_one_node_starts_though_another_run_has_its_endpoint(box, run_id):
    flags = f"--rdzv-backend c10d --rdzv-endpoint localhost:{free_port()} --rdzv-id"
    first = box.start(f"rankrun {flags} same puppet.py")
    worker, = box.workers(1)
    box.run(f"rankrun {flags} {run_id} record.py")
    worker.order("exit:0")
    first.exits(0)
    assert values(box.workers(), "WORLD_SIZE") == ["1", "1"]


def test_a_c10d_run_of_one_node_starts_though_another_program_has_its_endpoint(box):
    with hold_port() as other:
        box.run("rankrun --rdzv-backend c10d "
                f"--rdzv-endpoint localhost:{other.getsockname()[1]} reach_master.py")


def test_two_jobs_on_one_host_run_apart(box):
    launchers = [box.start("rankrun --nproc-per-node 2 puppet.py") for _ in range(2)]
    workers = box.workers(4)
    assert set(values(workers, "WORLD_SIZE")) == {"2"}
    assert len(set(values(workers, "MASTER_PORT"))) == 2
    order_all(workers, "exit:0")
    all_exit(launchers, 0)


def test_unrelated_commands_on_one_endpoint_are_both_named(box):
    flags = f"--nnodes 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:{free_port()}"
    launchers = [box.start(f"rankrun {flags} {script}")
                 for script in ("record.py", "reach_master.py")]
    for launcher in all_exit(launchers, 0):
        assert any("record.py" in message and "reach_master.py" in message
                   for message in launcher.messages)


def test_a_range_starts_at_once_when_full(box):
    command = (f"rankrun --nnodes 1:2 --rdzv-backend c10d --rdzv-endpoint "
               f"127.0.0.1:{free_port()} --rdzv-conf last_call_timeout=600 record.py")
    first = box.start(command)
    wait_until(box.listening_ports, "the coordinator")
    all_exit([box.start(command), first], 0)
    assert_world(box.workers(), 1, 1)
