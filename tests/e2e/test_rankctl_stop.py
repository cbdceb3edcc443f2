"""rankctl stop ends a whole run gently, and only for its owner."""

import pytest

from harness.isolation import OTHER_USER_ID, require_root
from harness.nodes import all_exit, start_static
from harness.ports import free_port
from harness.workers import order_all

TOKEN = {"RANKRUN_TOKEN": "correct-horse-battery-staple"}


@pytest.fixture(autouse=True)
def own_network():
    require_root("a host on which the user has no other run")


def test_stop_gives_every_worker_of_an_elastic_run_its_time_to_save(box, job):
    job.command += " count:TERM"
    job.start("--nnodes 1:2 --spares 1 --max-restarts 3", "node1", "node2", "node3")
    workers = job.runs_on("node1", "node2")
    job.launchers["node3"].says("stands by")
    box.run("rankctl stop", on=job.hosts["node3"]).says("is stopping")
    for worker in workers:
        worker.wait_for_signals("TERM")
    job.finishes(workers, *job.launchers)
    job.launchers["node1"].says("rankctl on node3")
    assert len(box.workers()) == 2


def test_workers_that_do_not_handle_the_stop_give_143(box):
    launchers = start_static(box, "puppet.py")
    box.workers(2)
    box.run("rankctl stop")
    all_exit(launchers, 143)


def test_a_run_that_has_not_begun_can_be_stopped(box):
    launcher = box.start(f"rankrun --nnodes 2 --master-port {free_port()} --verbose puppet.py")
    launcher.says("reached")
    box.run("rankctl stop")
    launcher.exits(143)


def test_stop_never_guesses_among_several_runs(box):
    kept, stopped = (box.start(f"rankrun --rdzv-id {name} puppet.py") for name in ("a", "b"))
    workers = box.workers(2)
    box.run("rankctl stop", code=1).says("--run")
    box.run("rankctl stop --run c", code=1).says("no run")
    box.run("rankctl stop --run b")
    stopped.exits(143)
    order_all(workers, "exit:0")
    kept.exits(0)


def test_a_daemons_run_is_stopped_with_its_token(box):
    daemon = box.start_daemon(env=TOKEN)
    launcher = box.start(
        f"rankrun --rdzv-backend c10d --rdzv-endpoint {daemon.endpoint} puppet.py", env=TOKEN)
    box.workers(1)
    box.run(f"rankctl stop --endpoint {daemon.endpoint}", code=125)
    box.run(f"rankctl stop --endpoint {daemon.endpoint}", env=TOKEN)
    launcher.exits(143)


def test_a_run_that_admits_anyone_is_stopped_only_from_its_own_nodes(box):
    launchers = start_static(box, "--no-auth puppet.py")
    endpoint = f"127.0.0.1:{box.workers(2)[0]['MASTER_PORT']}"
    box.run(f"rankctl stop --endpoint {endpoint}", code=125, uid=OTHER_USER_ID).says("yours")
    box.run("rankctl stop", code=1, uid=OTHER_USER_ID)
    box.run("rankctl list").prints("running")
    box.run("rankctl stop")
    all_exit(launchers, 143)
