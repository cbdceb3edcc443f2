"""What a finding does to a run of several nodes, and the record that it leaves."""

import json
import re
import signal
import socket
import subprocess

import pytest

from harness.attempts import wait_for_attempt
from harness.health import CHECK, FakeGpus, FakePorts, bad_nodes, events_of, write_check
from harness.metrics import fetch
from harness.nodes import all_exit, start_static
from harness.workers import order_all

NODES = "node1", "node2", "node3"
WITH_SPARE = "--nnodes 2 --spares 1"


@pytest.fixture(autouse=True)
def check_script(box):
    write_check(box)


def status(job, flags=""):
    return job.box.run(f"rankctl status {flags}", on=job.hosts["node1"]).out


@pytest.mark.parametrize("mode", ["report", "enforce"])
def test_a_spare_starts_in_the_place_of_a_node_that_fails_the_check(box, job, mode):
    box.write("bad-node2", "fan 2 is stuck")
    job.start(f"{WITH_SPARE} --health {mode} {CHECK} --log-dir logs", *NODES)
    workers = job.runs_on("node1", "node3")
    assert re.search(r"^node2 +set_aside +fan 2 is stuck$", status(job), re.M)
    assert bad_nodes(json.loads(status(job, "--json"))) == [("node2", "health_check", "set_aside")]
    job.finishes(workers, *NODES)
    for name in NODES:
        report = box.json(f"{name}.json")
        assert (report["cause"], report["restarts"]) == (None, 0)
        assert bad_nodes(report) == [("node2", "health_check", "set_aside")]
    events = events_of(box, "bad_node")
    assert {event["bad_node"]["reason"] for event in events} == {"fan 2 is stuck"}
    assert "bad node: node2" in box.run("rankctl timeline logs").out
    assert re.search(r"^node2 +set_aside +fan 2 is stuck$",
                     box.run("rankctl summary logs").out, re.M)
    assert "node2: fan 2 is stuck" in box.run("rankctl summary --html logs").out


@pytest.mark.parametrize("mode, nodes", [("report", NODES), ("enforce", NODES[1:])])
def test_only_enforce_shrinks_a_run_or_moves_its_ranks(box, job, mode, nodes):
    box.write("bad-node1", "bad")
    job.start(f"--nnodes 2:3 --health {mode} {CHECK}", *NODES)
    job.finishes(job.runs_on(*nodes), *NODES)


@pytest.mark.parametrize("flags", ["--nnodes 3", WITH_SPARE, "--nnodes 2:3"])
def test_enforce_ends_a_run_with_too_few_healthy_nodes(box, job, flags):
    box.write("bad-node1", "one")
    box.write("bad-node3", "three")
    job.start(f"{flags} --health enforce {CHECK}")
    job.add_together(*NODES)
    all_exit(job.launchers.values(), 125)
    assert box.json("node2.json")["cause"]["kind"] == "unhealthy"
    assert sorted(bad_nodes(box.json("node2.json"))) == [
        ("node1", "health_check", "ended_run"), ("node3", "health_check", "ended_run")]
    assert not box.workers()


def test_a_bad_newcomer_causes_no_restart(box, job):
    box.write("bad-node2", "bad")
    job.start(f"--nnodes 1:2 --health enforce {CHECK}", "node1", conf="last_call_timeout=0")
    workers = job.runs_on("node1")
    job.add("node2")
    job.launchers["node1"].says("node2 has failed a health check")
    job.add("node3")
    job.finishes(job.runs_on("node1", "node3", after=workers), *NODES)


def test_a_swap_for_bad_hardware_uses_no_restart(box, job, fake_nvml):
    gpus = FakeGpus(box, job.hosts["node2"], fake_nvml)
    job.start(WITH_SPARE, *NODES)
    workers = job.runs_on("node1", "node2")
    job.wait_for_voters(3)
    gpus.report_xid(79)
    job.launchers["node1"].says("node2 has failed a health check: .* Xid 79")
    assert all(worker.is_alive for worker in workers)
    workers[1].order("exit:3")
    workers = job.runs_on("node1", "node3", after=workers)
    job.launchers["node1"].says("the health checks of node2 say: .* Xid 79")
    workers[1].order("exit:4")
    all_exit(job.launchers.values(), 4)
    report = box.json("node1.json")
    assert bad_nodes(report) == [("node2", "gpu", "set_aside")]
    assert ["finding" in attempt["cause"] for attempt in report["attempts"]] == [True, False]


def test_each_node_has_only_one_free_swap(box, job):
    job.start(f"--nnodes 1 --spares 1 {CHECK}", "node1", "node2")
    job.wait_for_voters(2)
    for attempt, name in enumerate(["node1", "node2", "node1"]):
        [worker] = wait_for_attempt(box, attempt)
        assert worker.host == name
        for flag in box.dir.glob("bad-*"):
            flag.unlink()
        box.write(f"bad-{name}", "bad")
        worker.order("exit:3")
    all_exit(job.launchers.values(), 3)


@pytest.mark.parametrize("flags, code", [(WITH_SPARE, 0), ("--nnodes 3", 125)])
def test_enforce_stops_the_workers_at_a_hardware_xid(box, job, fake_nvml, flags, code):
    gpus = FakeGpus(box, job.hosts["node2"], fake_nvml)
    job.start(f"{flags} --health enforce", *NODES)
    workers = wait_for_attempt(box, 0)
    gpus.report_xid(48)
    if code == 0:
        order_all(job.runs_on("node1", "node3", after=workers), "exit:0")
    all_exit(job.launchers.values(), code)
    assert bad_nodes(box.json("node1.json")) == [
        ("node2", "gpu", "ended_run" if code else "set_aside")]


def test_a_restart_prefers_a_spare_to_a_node_that_did_not_fail(box, job):
    job.start(f"{WITH_SPARE} --max-restarts 5 {CHECK}", *NODES)
    workers = job.runs_on("node1", "node2")
    job.wait_for_voters(3)
    box.write("bad-node2", "bad")
    workers[0].order("exit:3")
    workers = job.runs_on("node1", "node3", after=workers)
    job.launchers["node1"].says("restart 1 of 5")
    job.finishes(workers, *NODES)


def test_the_last_restart_does_not_trade_a_healthy_node_for_a_bad_spare(box, job):
    box.write("bad-node2", "bad")
    job.start(f"{WITH_SPARE} --max-restarts 1 {CHECK}", *NODES)
    workers = job.runs_on("node1", "node3")
    workers[0].order("exit:3")
    job.finishes(job.runs_on("node1", "node3", after=workers), *NODES)


def test_a_node_is_not_recorded_for_a_failure_that_follows_its_rank(box, job):
    job.start(f"{WITH_SPARE} --max-restarts 1", *NODES)
    workers = job.runs_on("node1", "node2")
    job.wait_for_voters(3)
    workers[1].order("exit:3")
    job.runs_on("node1", "node3", after=workers)[1].order("exit:3")
    all_exit(job.launchers.values(), 3)
    assert box.json("node1.json")["bad_nodes"] == []


def test_shards_go_on_without_a_bad_node(box, network):
    box.write("bad-node2", "bad")
    launchers = start_static(box, f"--health enforce {CHECK} --shards 4 --no-python hostname",
                             hosts=network.hosts(2))
    assert [launcher.out for launcher in all_exit(launchers, 0)] == ["node1\n" * 4, ""]


def test_a_held_run_checks_again_before_its_restart(box):
    launcher = box.start(f"rankrun --health enforce {CHECK} --max-restarts 1 --hold 10m puppet.py")
    [worker] = box.workers(1)
    flag = box.write("bad-workstation", "bad")
    worker.order("exit:3")
    launcher.says("keeps its nodes")
    flag.unlink()
    box.run("rankctl restart")
    order_all(wait_for_attempt(box, 1), "exit:0")
    launcher.exits(0)


def test_the_list_of_bad_nodes_outlasts_the_coordinator(box, job):
    job.start("--nnodes 2:4", *NODES, "node4")
    job.settles(4)
    job.wait_for_voters(4)
    job.launchers.pop("node4").signal(signal.SIGKILL)
    job.settles(3)
    job.wait_for_voters(3)
    job.launchers.pop("node1").signal(signal.SIGKILL)
    job.finishes(job.settles(2), "node2", "node3")
    assert sorted(bad_nodes(box.json("node3.json"))) == [
        ("node1", "node_lost", "removed"), ("node4", "node_lost", "removed")]


def test_the_odd_one_out_only_gets_a_warning(box, job, fake_nvml):
    gpus = [FakeGpus(box, job.hosts[name], fake_nvml) for name in NODES]
    ports = [FakePorts(job.hosts[name]) for name in NODES]
    gpus[0].set(other_model=1, process=1)
    gpus[1].set(newer_driver=10)
    ports[2].set("mlx5_1", rate=200)
    job.start("--nnodes 3 --health enforce", *NODES)
    workers = job.runs_on(*NODES)
    job.launchers["node1"].says(
        "node2 differs from most nodes .* driver: node2 has 580.54, and most have 570.54",
        "node3 differs .* ports: node3 has 1 x 200 Gb/s, 1 x 400 Gb/s, and most have 2 x 400 Gb/s")
    job.finishes(workers, *NODES)
    assert job.launchers["node1"].err.count("warning") == 2
    assert box.json("node1.json")["bad_nodes"] == []


@pytest.fixture
def syslog(box, network):
    """Two hosts whose /dev/log is a socket of the test's."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as server:
        server.bind(str(box / "log"))
        (box / "log").chmod(0o666)
        hosts = network.hosts(2)
        for host in hosts:
            host.admin(f"""
                mount -t tmpfs -o mode=755 dev /dev; ln -s {box / 'log'} /dev/log
                mknod -m 666 /dev/null c 1 3; mknod -m 666 /dev/urandom c 1 9""")
        yield server, hosts


def read_syslog(server):
    lines = []
    with pytest.raises(BlockingIOError):
        while True:
            line = server.recv(9999).decode()
            lines.append(json.loads(re.search(r"rankrun\[\d+]: (.*)", line)[1]))
    return lines


def test_a_site_gets_one_syslog_line_for_each_bad_node_and_the_verdict(box, syslog):
    server, hosts = syslog
    all_exit(start_static(box, "--no-python false", hosts=hosts), 1)
    assert read_syslog(server) == []

    box.write_site_config("launch:\n  syslog: true\n  health_check: sh check.sh\n")
    box.write("bad-node2", '"fan" %s \N{FIRE}')
    all_exit(start_static(box, "--no-python sh -c 'exit NODE'", hosts=hosts), 1)
    bad, verdict = read_syslog(server)
    assert {"event": "bad_node", "node": "node2", "kind": "health_check", "uid": 61234,
            "reason": '"fan" %s \N{FIRE}'}.items() <= bad.items()
    assert {"event": "verdict", "exit_code": 1, "cause": "exit", "node": "node2",
            "nodes": 2}.items() <= verdict.items()


def test_a_syslog_that_does_not_read_delays_no_exit_for_long(box, syslog):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as filler, \
            pytest.raises(BlockingIOError):
        while True:
            filler.sendto(b"x", str(box / "log"))
    box.run("rankrun --syslog --report r.json --no-python true", on=syslog[1][0])
    assert box.json("r.json")["exit_code"] == 0


def test_the_daemon_counts_failures_by_node_and_cause(box):
    daemon = box.start_daemon("--metrics 127.0.0.1:0")
    run = f"rankrun --rdzv-backend c10d --rdzv-endpoint {daemon.endpoint} --restart-backoff off"
    box.run(f"{run} --rdzv-id one --max-restarts 2 --no-python false", 1)
    box.run(f"{run} --rdzv-id two --health enforce --health-check false --no-python true", 125)
    box.run(f"{run} --rdzv-id three --no-python true")
    page = fetch(daemon, "/metrics")
    assert sorted(re.findall(r"^rendezvousd_node_failures_total(.*)", page, re.M)) == [
        '{node="workstation",cause="exit"} 3', '{node="workstation",cause="health_check"} 1']
    subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)
