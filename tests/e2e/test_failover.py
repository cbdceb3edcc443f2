"""Elastic runs go on as one world when their coordinator or their network is lost."""

import signal

import pytest

from harness.attempts import number_of
from harness.elastic import NODE_TIMEOUT
from harness.nodes import all_exit
from harness.waiting import let_time_pass
from harness.workers import order_all, values


def test_a_first_node_that_returns_with_new_nodes_joins_the_survivors(box, job):
    job.start("--nnodes 2:3", "node1", "node2", "node3")
    job.runs_on("node1", "node2", "node3")
    job.launchers.pop("node1").signal(signal.SIGKILL)
    job.settles_on("node2", "node3")
    job.add_together("node1", "node4", "node5")
    job.wait_for_members(5)
    workers = job.settles(3)
    assert {"node2", "node3"} < {worker.host for worker in workers}
    assert [number_of(worker) for worker in box.workers()].count(0) == 3
    job.finishes(workers, *job.launchers)


def test_a_first_launcher_that_is_restarted_at_once_joins_its_successor(box, job):
    job.start("--nnodes 1 --spares 1", "node1", "node2")
    first = job.runs_on("node1")
    job.wait_for_voters(2)
    job.launchers["node2"].signal(signal.SIGSTOP)
    job.launchers["node1"].signal(signal.SIGKILL)
    job.launchers["node1"].exits(-signal.SIGKILL)
    job.add("node1")
    job.launchers["node2"].signal(signal.SIGCONT)
    second = job.next_attempt(first)
    job.wait_for_members(2)
    job.finishes(second, *job.launchers)
    assert len(box.workers()) == 2


def test_a_new_node_joins_through_another_host_of_the_endpoint(job):
    job.start("--nnodes 2:4", "node1", "node2", "node3", endpoint="node1,node3",
              conf="last_call_timeout=2")
    job.settles_on("node1", "node2", "node3")
    job.hosts["node1"].unplug()
    job.settles_on("node2", "node3")
    job.add("node4")
    job.finishes(job.settles_on("node2", "node3", "node4"), "node2", "node3", "node4")


def test_a_new_node_joins_after_the_first_hosts_link_has_flapped(job):
    job.start("--nnodes 2:4", "node1", "node2", "node3", conf="last_call_timeout=2")
    job.settles_on("node1", "node2", "node3")
    job.hosts["node1"].unplug()
    job.settles_on("node2", "node3")
    job.hosts["node1"].plug_in()
    job.settles_on("node1", "node2", "node3")
    job.add("node4")
    job.finishes(job.settles_on("node1", "node2", "node3", "node4"), *job.launchers)


def test_the_order_of_the_endpoints_hosts_makes_no_second_world(job):
    job.start("--nnodes 1:2", "node1", endpoint="node1,node2")
    job.start("--nnodes 1:2", "node2", endpoint="node2,node1")
    job.finishes(job.runs_on("node1", "node2"), *job.launchers)


def test_a_config_may_list_the_endpoints_hosts(box):
    box.write("c.yaml", "launch:\n  rdzv_backend: c10d\n  rdzv_endpoint: [node10, 'node9:7']\n")
    box.run("rankrun --config c.yaml --nnodes 2 --dry-run record.py").prints(
        "node9 or node10, port 7")


def test_a_port_after_a_comma_is_no_host(box):
    box.run("rankrun --rdzv-backend c10d --rdzv-endpoint a,b,29400 record.py", code=2).says(
        "--rdzv-endpoint")


def test_an_endpoint_of_several_hosts_needs_c10d(box):
    box.run("rankrun --nnodes 2 --rdzv-endpoint a,b:29400 record.py", code=2).says("c10d")


@pytest.mark.parametrize("flags, size", [("--nnodes 2 --spares 1", 2), ("--nnodes 1:3", 3)])
def test_a_run_forms_again_after_the_whole_network_was_down(job, flags, size):
    job.start(flags, "node1", "node2", "node3")
    first = job.settles(size)
    job.wait_for_voters(3)
    for host in job.hosts.values():
        host.unplug()
    for worker in first:
        worker.wait_for_end()
    let_time_pass(NODE_TIMEOUT)
    for host in job.hosts.values():
        host.plug_in()
    job.wait_for_members(3)
    job.finishes(job.settles(size), *job.launchers)


def test_a_spare_replaces_the_first_of_two_nodes(job):
    job.start("--nnodes 2 --spares 1", "node1", "node2", "node3")
    first = job.runs_on("node1", "node2")
    job.wait_for_voters(3)
    job.hosts["node1"].unplug()
    job.finishes(job.runs_on("node3", "node2", after=first), "node2", "node3")


def test_the_second_of_two_nodes_goes_on_when_the_first_is_killed(job):
    job.start("--nnodes 1:2", "node1", "node2")
    first = job.runs_on("node1", "node2")
    job.launchers["node1"].signal(signal.SIGKILL)
    job.finishes(job.runs_on("node2", after=first), "node2")


def test_the_second_of_two_nodes_cannot_go_on_when_the_first_is_silent(box, job):
    job.start("--nnodes 1:2 --join-timeout 8", "node1", "node2")
    first = job.runs_on("node1", "node2")
    job.hosts["node1"].unplug()
    alone = job.runs_on("node1", after=first)
    job.launchers["node2"].exits(125).says("lost the coordinator on node1")
    job.finishes(alone, "node1")
    assert len(box.workers()) == 3


def test_losing_most_voters_disturbs_no_worker_if_they_are_spares(box, job):
    job.start("--nnodes 2 --spares 2", *job.hosts)
    workers = job.runs_on("node1", "node2")
    job.wait_for_voters(5)
    for name in "node3", "node4", "node5":
        job.hosts[name].unplug()
    job.launchers["node1"].says("lost node3", "lost node4", "lost node5")
    job.finishes(workers, "node1", "node2")
    assert len(box.workers()) == 2


def test_the_coordinator_can_be_lost_between_two_attempts(job):
    job.command += " count:TERM"
    job.start("--nnodes 2:3 --max-restarts 1 --shutdown-timeout 10m", "node1", "node2", "node3")
    first = job.runs_on("node1", "node2", "node3")
    first[2].order("exit:3")
    first[1].wait_for_signals("TERM")
    job.launchers["node1"].signal(signal.SIGKILL)
    job.launchers["node2"].says("takes over")
    first[1].order("exit:0")
    job.finishes(job.settles_on("node2", "node3"), "node2", "node3")


def test_a_signal_to_the_first_launcher_removes_only_its_node(job):
    job.command += " exit_on:TERM"
    job.start("--nnodes 1:3", "node1", "node2", "node3")
    first = job.runs_on("node1", "node2", "node3")
    job.launchers["node1"].signal(signal.SIGTERM)
    job.launchers["node1"].exits(0)
    job.finishes(job.runs_on("node3", "node2", after=first), "node2", "node3")


@pytest.mark.parametrize("order, code", [("exit_on:TERM", 0), ("", 143)])
def test_signals_to_all_launchers_stop_the_run_with_no_further_attempt(box, job, order, code):
    job.command += f" {order}"
    job.start("--nnodes 1:3", "node1", "node2", "node3")
    first = job.runs_on("node1", "node2", "node3")
    job.launchers["node1"].signal(signal.SIGTERM)
    first[0].wait_for_end()
    for name in "node3", "node2":
        job.launchers[name].signal(signal.SIGTERM)
    all_exit(job.launchers.values(), code)
    assert len(box.workers()) == 3


def test_a_signal_that_leaves_too_few_nodes_is_no_success(job):
    job.command += " exit_on:TERM"
    job.start("--nnodes 2:3 --join-timeout 8", "node1", "node2", conf="last_call_timeout=0")
    job.runs_on("node1", "node2")
    job.launchers["node2"].signal(signal.SIGTERM)
    job.launchers["node1"].exits(125).says("node2 has left on SIGTERM")


def test_a_ctrl_c_that_reaches_one_launcher_first_is_no_term_for_the_others(job):
    job.command += " count:INT:TERM"
    job.start("--nnodes 1:2", "node1", "node2")
    workers = job.runs_on("node1", "node2")
    for worker in workers:
        job.launchers[worker.host].signal(signal.SIGINT)
        worker.wait_for_signals("INT")
    job.finishes(workers, *job.launchers)


def test_a_setting_that_differs_between_nodes_is_named_with_its_rule(job):
    job.start("--nnodes 1:2 --max-restarts 5", "node1")
    job.flags += " --max-restarts 0"
    job.add("node2")
    job.launchers["node1"].says("--max-restarts differs", "lowest")
    workers = job.runs_on("node1", "node2")
    assert values(workers, "TORCHELASTIC_MAX_RESTARTS") == ["0", "0"]
    order_all(workers[:1], "exit:42")
    all_exit(job.launchers.values(), 42)
