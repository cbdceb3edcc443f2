"""Runs that grow, shrink and outlast their coordinator, on a small network."""

import json
import os
import signal

import pytest

from harness.elastic import NODE_TIMEOUT
from harness.nodes import all_exit
from harness.process import process_state
from harness.programs import build_library
from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.waiting import let_time_pass, wait_until
from harness.workers import values


def test_arrivals_close_together_cause_one_free_restart(box, job):
    job.start("--nnodes 2:5", "node1", "node2", conf="last_call_timeout=5")
    first = job.runs_on("node1", "node2")
    job.add("node4", "node3")
    grown = job.runs_on("node1", "node2", "node3", "node4", after=first)
    job.finishes(grown, "node1", "node2", "node3", "node4")
    assert box.json("node3.json").items() >= {"world_size": 4, "restarts": 1}.items()


def test_a_killed_launcher_shrinks_the_run_and_the_rest_keep_their_ranks(job):
    job.start("--nnodes 2:4", "node1", "node2", "node3", "node4")
    first = job.runs_on("node1", "node2", "node3", "node4")
    job.launchers["node2"].signal(signal.SIGKILL)
    job.finishes(job.runs_on("node1", "node4", "node3", after=first), "node1", "node3", "node4")


def test_a_node_that_is_cut_off_kills_its_workers_without_grace(job):
    job.command += " count:TERM"
    job.start("--nnodes 1:3 --shutdown-timeout 1", "node1", "node2")
    job.flags += " --shutdown-timeout 10m --join-timeout 5"
    job.add("node3")
    first = job.runs_on("node1", "node2", "node3")
    job.hosts["node3"].unplug()
    second = job.runs_on("node1", "node2", after=first)
    job.launchers["node3"].exits(125).says("lost the coordinator on node1")
    job.finishes(second, "node1", "node2")


@pytest.mark.parametrize("lost", ["node1", "node3"])
def test_a_node_that_is_cut_off_leaves_the_runs_verdict_in_a_shared_report(box, job, lost):
    others = [name for name in ("node1", "node2", "node3") if name != lost]
    job.shared_report = "shared.json"
    job.start("--nnodes 2:3 --join-timeout 10m", "node1", "node2", "node3")
    job.runs_on("node1", "node2", "node3")
    job.wait_for_voters(3)
    job.hosts[lost].unplug()
    job.finishes(job.settles_on(*others), *others)
    job.launchers[lost].signal(signal.SIGTERM)
    job.launchers[lost].wait()
    assert box.json("shared.json").items() >= {
        "exit_code": 0, "world_size": 2, "cause": None}.items()


def test_the_workers_of_a_stopped_launcher_are_fenced_and_it_comes_back(job):
    job.start("--nnodes 1:3", "node1", "node2", "node3")
    first = job.runs_on("node1", "node2", "node3")
    job.launchers["node3"].signal(signal.SIGSTOP)
    second = job.runs_on("node1", "node2", after=first)
    job.launchers["node3"].signal(signal.SIGCONT)
    job.finishes(job.runs_on("node1", "node2", "node3", after=second), *job.launchers)


def test_a_suspension_that_finds_a_keeper_awake_costs_nothing(box, job):
    box.env["LD_PRELOAD"] = str(build_library(box / "stop_awake.c", box.dir))
    job.start("--nnodes 1:2", "node1", "node2")
    workers = job.runs_on("node1", "node2")
    pids = set(box.survivors())
    box.write("suspend", "")
    wait_until(lambda: "T" in map(process_state, pids), "a keeper to stop")
    for number, pause in (signal.SIGSTOP, 2 * NODE_TIMEOUT), (signal.SIGCONT, 1):
        for pid in pids:
            os.kill(pid, number)
        let_time_pass(pause)
    job.finishes(workers, *job.launchers)
    assert len(box.workers()) == 2


@pytest.mark.parametrize("node", ["node1", "node3"])
def test_a_short_stall_costs_nothing(box, job, node):
    job.start("--nnodes 1:3 --node-timeout 12", "node1", "node2", "node3")
    workers = job.runs_on("node1", "node2", "node3")
    job.hosts[node].unplug()
    let_time_pass(6)
    job.hosts[node].plug_in()
    let_time_pass(9)
    job.finishes(workers, *job.launchers)
    assert len(box.workers()) == 3


def test_a_signal_to_one_launcher_removes_only_its_node(job):
    job.start("--nnodes 1:2", "node1", "node2")
    first = job.runs_on("node1", "node2")
    job.launchers["node2"].signal(signal.SIGTERM)
    job.launchers["node2"].exits(143)
    job.finishes(job.runs_on("node1", after=first), "node1")


def test_a_member_beyond_the_size_waits_and_takes_the_lost_ranks(box, job):
    job.start("--nnodes 3 --spares 1 --join-timeout 10", "node1", "node2", "node3", "node4")
    first = job.runs_on("node1", "node2", "node3")
    status = json.loads(box.run("rankctl status --json", on=job.hosts["node4"]).out)
    assert [member["state"] for member in status["members"]] == ["running"] * 3 + ["spare"]
    job.launchers["node2"].signal(signal.SIGKILL)
    second = job.runs_on("node1", "node4", "node3", after=first)
    job.launchers["node3"].signal(signal.SIGKILL)
    all_exit([job.launchers["node1"], job.launchers["node4"]], 125)
    assert box.json("node4.json")["cause"]["node"] == "node3"
    assert not any(worker.is_alive for worker in second)


def test_a_spare_that_is_never_needed_shares_the_verdict(job):
    job.start("--nnodes 1 --spares 1", "node1", "node2")
    job.runs_on("node1")[0].order("exit:42")
    all_exit(job.launchers.values(), 42)


def test_only_failures_spend_restarts_and_a_failing_node_is_excluded(box, job):
    job.start("--nnodes 1:3 --max-restarts 2", "node1", "node2", "node3")
    workers = job.runs_on("node1", "node2", "node3")
    job.launchers.pop("node3").signal(signal.SIGKILL)
    workers = job.runs_on("node1", "node2", after=workers)
    workers[1].order("exit:3")
    workers = job.runs_on("node1", "node2", after=workers)
    workers[1].order("exit:3")
    workers = job.runs_on("node1", after=workers)
    job.launchers["node1"].says("node2 is set aside")
    workers[0].order("exit:42")
    all_exit(job.launchers.values(), 42)


def test_below_the_minimum_size_the_run_waits_for_a_new_node(job):
    job.start("--nnodes 2:3", "node1", "node2", conf="last_call_timeout=0")
    first = job.runs_on("node1", "node2")
    job.launchers["node2"].signal(signal.SIGKILL)
    job.launchers["node1"].says("waiting for more")
    job.add("node3")
    job.finishes(job.runs_on("node1", "node3", after=first), "node1", "node3")


def test_after_failover_a_fresh_launcher_is_redirected_to_the_new_coordinator(job):
    job.start("--nnodes 1:3", "node1", "node2", "node3")
    first = job.runs_on("node1", "node2", "node3")
    job.launchers["node1"].signal(signal.SIGKILL)
    second = job.runs_on("node3", "node2", after=first)
    assert values(second, "MASTER_ADDR") == [job.hosts["node3"].address] * 2
    job.add("node1")
    job.finishes(job.runs_on("node3", "node2", "node1", after=second), *job.launchers)


def test_under_a_daemon_any_node_can_be_lost(box, job):
    daemon = box.start_daemon(listen=":0", on=job.hosts["node5"])
    job.start("--nnodes 1:2 --join-timeout 10", "node1", "node2",
              endpoint="node5:" + daemon.endpoint.split(":")[1])
    first = job.runs_on("node1", "node2")
    job.hosts["node1"].unplug()
    job.finishes(job.runs_on("node2", after=first), "node2")
    job.launchers["node1"].exits(125)


@pytest.mark.parametrize("nodes", ["3", "1:3"])
@pytest.mark.parametrize("outage", ["killed", "cut off"])
def test_workers_outlast_a_long_outage_of_the_daemon(box, job, nodes, outage):
    head = job.hosts["node5"]
    daemon = box.start_daemon(listen=":29400", on=head)
    job.start(f"--nnodes {nodes}", "node1", "node2", "node3", endpoint="node5")
    workers = job.runs_on("node1", "node2", "node3")
    daemon.signal(signal.SIGKILL) if outage == "killed" else head.unplug()
    let_time_pass(3 * NODE_TIMEOUT)
    box.start_daemon(listen=":29400", on=head) if outage == "killed" else head.plug_in()

    def states():
        runs = box.run("rankctl list --json --endpoint localhost:29400", on=head).out
        return [run["state"] for run in json.loads(runs)]

    wait_until(lambda: states() == ["running"], "the daemon to have the run again")
    job.finishes(workers, *job.launchers)
    assert len(box.workers()) == 3


def test_a_run_can_end_while_the_daemon_is_away(box, job):
    daemon = box.start_daemon(listen=":29400", on=job.hosts["node5"])
    job.start("--nnodes 2 --max-restarts 1", "node1", "node2", endpoint="node5")
    first = job.runs_on("node1", "node2")
    daemon.signal(signal.SIGKILL)
    first[1].order("exit:3")
    job.runs_on("node1", "node2", after=first)[1].order("exit:42")
    all_exit(job.launchers.values(), 42)


def test_pytorch_trains_on_after_the_first_node_is_lost(box, job, new_torch):
    box.write("loop.py", "import os, time, torch, torch.distributed as dist\n"
                         "dist.init_process_group('gloo')\n"
                         "total = torch.ones(1)\n"
                         "dist.all_reduce(total)\n"
                         "print('world', int(total))\n"
                         "while total == 3:\n"
                         "    dist.barrier()\n"
                         "    time.sleep(0.05)\n"
                         "dist.destroy_process_group()\n")
    job.command = "loop.py"
    job.start("--nnodes 2:3 --node-timeout 30", "node1", "node2", "node3")
    for launcher in job.launchers.values():
        launcher.prints("world 3", timeout=TORCH_TIMEOUT_SECS)
    job.launchers.pop("node1").signal(signal.SIGKILL)
    for launcher in all_exit(job.launchers.values(), 0, timeout=TORCH_TIMEOUT_SECS):
        launcher.prints("world 2")


@pytest.mark.parametrize("flags, fact", [
    ("--spares 1", "no other node"), ("--spares 1 --standalone", "no other node"),
    ("--spares 3 --nnodes 2 --master-port 29500", "too many")])
def test_spares_that_make_no_sense_exit_2(box, flags, fact):
    box.run(f"rankrun {flags} record.py", code=2).says("--spares", fact)


def test_a_spare_can_leave_while_the_daemon_is_away(box, job):
    daemon = box.start_daemon(listen=":29400", on=job.hosts["node5"])
    job.start("--nnodes 2 --spares 1", "node1", "node2", "node3", endpoint="node5")
    workers = job.runs_on("node1", "node2")
    job.launchers["node3"].says("node3 stands by")
    daemon.signal(signal.SIGKILL)
    job.launchers["node3"].says("reached the coordinator on node1")
    job.launchers["node3"].signal(signal.SIGTERM)
    job.launchers["node3"].exits(0)
    assert all(worker.is_alive for worker in workers)
    job.finishes(workers, "node1", "node2")


def test_a_short_run_waits_for_a_spare_that_is_a_little_late(box):
    command = "rankrun --nnodes 1 --spares 1 --master-port 29500 --verbose --node-rank {} record.py"
    first = box.start(command.format(0))
    first.says("reached")
    let_time_pass(0.5)
    all_exit([box.start(command.format(1)), first], 0)
