"""Hundreds of useless connections, to programs that may open fewer files than that."""

import urllib.request

import pytest

from harness.attempts import next_attempt
from harness.isolation import HOSTNAME, OTHER_USER_ID, USER_ID, require_root
from harness.nodes import all_exit
from harness.ports import free_port
from harness.waiting import wait_until
from harness.workers import order_all

FEW_FILES = ["prlimit", "--nofile=256"]
JOB = "--nproc-per-node 2 --max-restarts 1 --tee 3 puppet.py"
# This is well within the time after which a silent connection is closed.
PROMPTLY_SECS = 8


def flood_every_port(box, kind, **options):
    ports = {port for _, port in wait_until(box.listening_ports, "a port")}
    box.start(["python3", "flood.py", kind, *ports], **options).prints(
        "holding", timeout=PROMPTLY_SECS)


def attempt_of_two_nodes(box, after=None):
    return next_attempt(box, [HOSTNAME] * 2, after, each=2, timeout=PROMPTLY_SECS)


def restart_and_finish(box, launchers, workers):
    workers[3].order("fail:still named")
    workers = attempt_of_two_nodes(box, after=workers)
    ping = box.run(f"python3 try_port.py {workers[0]['MASTER_PORT']} ping", timeout=PROMPTLY_SECS)
    assert ping.out == "served\n"
    box.run("rankctl status", timeout=PROMPTLY_SECS).prints("running")
    order_all(workers, "exit:0")
    for launcher in all_exit(launchers, 0):
        launcher.says("rankrun: .*still named")
        assert "warning" not in launcher.err


@pytest.mark.parametrize("kind", ["silent", "mixed"])
@pytest.mark.parametrize("uid", [USER_ID, OTHER_USER_ID], ids=["own user", "another"])
def test_a_run_forms_and_restarts_during_a_connection_flood(box, kind, uid):
    require_root("a second user")
    command = f"rankrun --nnodes 2 --master-port {free_port()} {JOB}"
    launchers = [box.start(command, env={"PET_NODE_RANK": "0"}, under=FEW_FILES)]
    flood_every_port(box, kind, uid=uid)
    launchers.append(box.start(command, env={"PET_NODE_RANK": "1"}, under=FEW_FILES))
    workers = attempt_of_two_nodes(box)
    flood_every_port(box, kind, uid=uid)
    restart_and_finish(box, launchers, workers)


@pytest.mark.parametrize("kind", ["silent", "mixed"])
def test_the_daemon_serves_runs_and_metrics_during_a_connection_flood(box, kind):
    daemon = box.start_daemon("--metrics 127.0.0.1:0", under=FEW_FILES,
                              env={"RANKRUN_TOKEN": "shared"})
    metrics = daemon.says(r"metrics on (\S+)")[1]
    flood_every_port(box, kind)
    launchers = [box.start(f"rankrun --nnodes 2 --rdzv-backend c10d --rdzv-endpoint "
                           f"{daemon.endpoint} {JOB}", env={"RANKRUN_TOKEN": "shared"})
                 for _ in range(2)]
    workers = attempt_of_two_nodes(box)
    with urllib.request.urlopen(f"http://{metrics}/metrics", timeout=PROMPTLY_SECS) as answer:
        assert b"rendezvousd_members 2\n" in answer.read()
    restart_and_finish(box, launchers, workers)
    assert "warn" not in daemon.err
