"""--hold and rankctl restart."""

import signal

import pytest

from harness.isolation import OTHER_USER_ID, require_root
from harness.nodes import all_exit, start_static
from harness.ports import free_port
from harness.times import TIME
from harness.workers import order_all


@pytest.fixture(autouse=True)
def own_network():
    require_root("a host on which the user has no other run")


def test_a_hold_begins_after_the_last_restart_and_ends_with_the_original_verdict(box):
    launchers = all_exit(start_static(
        box, "--max-restarts 1 --hold 1.5 --report r.json puppet.py exit:42"), 42)
    for launcher in launchers:
        launcher.says(r"(?s)restart 1 of 1.*exit 42.*keeps its nodes for 1500ms \(--hold\)" + TIME
                      + ".*rankctl restart --run none.*nobody has restarted")
        assert launcher.err.count("failed first") == 2
    report = box.json("r.json")
    assert report["cause"]["message"] == "exit 42" and report["seconds"]["waiting"] >= 1.5


@pytest.mark.parametrize("order, code", [("exit:0", 0), ("kill:TERM", 143)])
def test_neither_a_success_nor_a_stop_signal_is_held(box, order, code):
    launcher = box.start("rankrun --hold 10m puppet.py")
    worker, = box.workers(1)
    if code:
        launcher.signal(signal.SIGTERM)
    else:
        worker.order(order)
    assert "--hold" not in launcher.exits(code).err


def test_each_restart_runs_the_script_and_the_preloaded_modules_as_they_are_then(box):
    box.write("model.py", "VERSION = 1\n")
    box.write("train.py", "import model\nassert model.VERSION == 333, model.VERSION\n")
    launchers = start_static(box, "--hold 10m --preload model train.py")
    for version, holds in (22, 1), (333, 2):
        launchers[0].wait_for(lambda: launchers[0].err.count("keeps its nodes") == holds)
        box.write("model.py", f"VERSION = {version}\n")
        box.run("rankctl restart").says("is restarting")
    all_exit(launchers, 0)[1].says("AssertionError: 22", "3 attempts in")
    assert launchers[1].err.count("restarts the run") == 2


@pytest.mark.parametrize("size", ["2", "1 --spares 1"])
def test_a_command_that_no_node_can_run_is_held_too(box, size):
    command = (f"rankrun --nnodes {size} --rdzv-backend c10d "
               f"--rdzv-endpoint localhost:{free_port()} --hold 10m --no-python ./train.sh")
    launchers = [box.start(command), box.start(command)]
    launchers[0].wait_for(lambda: any("keeps its nodes" in each.err for each in launchers))
    box.write("train.sh", "#!/bin/sh\necho trained\n")
    box.run("rankctl restart")
    assert "trained" in "".join(launcher.out for launcher in all_exit(launchers, 0))


def test_a_held_run_that_loses_a_node_ends_with_its_verdict(box):
    first, second = start_static(box, "--hold 10m puppet.py exit:42")
    first.says("keeps its nodes")
    second.signal(signal.SIGKILL)
    first.exits(42)


def test_a_held_elastic_run_outlasts_a_node_and_restarts_without_it(box, job):
    job.start("--nnodes 2:3 --hold 10m", "node1", "node2", "node3")
    job.runs_on("node1", "node2", "node3")[1].order("exit:42")
    job.launchers["node1"].says("keeps its nodes")
    job.launchers["node3"].signal(signal.SIGTERM)
    job.launchers["node1"].says("node3 leaves")
    box.run("rankctl status", on=job.hosts["node2"]).prints("held")
    box.run("rankctl stacks", on=job.hosts["node2"]).prints("no workers are running")
    box.run("rankctl restart", on=job.hosts["node2"])
    job.finishes(job.settles_on("node1", "node2"), "node1", "node2")


def test_a_node_that_leaves_a_hold_does_not_change_the_cause(box, job):
    job.start("--nnodes 1:2 --hold 10m --log-dir logs", "node1", "node2")
    order_all(job.runs_on("node1", "node2"), "fail:typo")
    job.launchers["node1"].says("all 2 ranks", "keeps its nodes")
    job.launchers["node2"].signal(signal.SIGTERM)
    job.launchers["node1"].says("node2 leaves")
    box.run("rankctl summary logs").prints("held since")
    box.run("rankctl stop", on=job.hosts["node1"])
    assert "failed first" not in job.launchers["node1"].exits(1).err


def test_only_the_owner_restarts_a_run_that_admits_anyone(box):
    launchers = start_static(box, "--no-auth puppet.py")
    workers = box.workers(2)
    box.run(f"rankctl restart --endpoint 127.0.0.1:{workers[0]['MASTER_PORT']}", code=125,
            uid=OTHER_USER_ID).says("yours")
    box.run("rankctl restart", code=1, uid=OTHER_USER_ID)
    order_all(workers, "exit:0")
    all_exit(launchers, 0)
    assert len(box.workers()) == 2


def test_a_run_that_has_not_begun_is_not_restarted(box):
    launcher = box.start(f"rankrun --nnodes 2 --master-port {free_port()} --verbose puppet.py")
    launcher.says("reached")
    box.run("rankctl restart", code=1).says("still waits for its nodes")
    assert launcher.running


def test_shards_take_no_hold(box):
    box.run("rankrun --hold 1m --shards 2 record.py", code=2).says("--shard-dir")
