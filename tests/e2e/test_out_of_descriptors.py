"""A launcher or daemon that can open nothing for a while waits, and then goes on."""

import re
import signal
import socket
import subprocess

import pytest

from harness.attempts import next_attempt
from harness.faults import cpu_secs_of, short_of_descriptors
from harness.isolation import HOSTNAME, OTHER_USER_ID, require_root
from harness.nodes import all_exit, start_static
from harness.ports import free_port
from harness.waiting import let_time_pass, wait_until
from harness.workers import order_all


def assert_idles(process):
    before = cpu_secs_of(process.pid)
    let_time_pass(1)
    assert cpu_secs_of(process.pid) - before < 0.1


@pytest.mark.parametrize("node", [0, 1], ids=["coordinator", "member"])
def test_a_restart_waits_for_descriptors(box, node):
    launchers = start_static(box, "--max-restarts 1 --tee 3 puppet.py")
    workers = next_attempt(box, [HOSTNAME] * 2)
    with short_of_descriptors(box, launchers[node]):
        workers[1].order("exit:1")
        launchers[node].says(r"waits.*open files is 3\b")
        assert_idles(launchers[node])
        assert len(box.workers()) == 2
    workers = next_attempt(box, [HOSTNAME] * 2, after=workers)
    workers[node].order("progress")
    workers[node].order("say:heard")
    order_all(workers, "exit:0")
    all_exit(launchers, 0)[node].prints("heard")


@pytest.mark.parametrize("code", [125, 143], ids=["join timeout", "signal"])
def test_the_wait_for_descriptors_has_an_end(box, code):
    launcher = box.start(f"rankrun --max-restarts 1 --join-timeout {2 if code == 125 else 600} "
                         "puppet.py")
    [worker] = box.workers(1)
    with short_of_descriptors(box, launcher):
        worker.order("kill:TERM")
        launcher.says("waits")
        if code == 143:
            launcher.signal(signal.SIGTERM)
        launcher.exits(code)


def test_callers_wait_and_lines_flow_meanwhile(box):
    launcher = box.start("rankrun --nproc-per-node 4 --tee 3 puppet.py")
    workers = box.workers(4)
    with short_of_descriptors(box, launcher):
        ping = box.start(f"python3 try_port.py {workers[0]['MASTER_PORT']} ping")
        status = box.start("rankctl status")
        workers[3].order("progress")
        launcher.says("open files is 3")
        for word in "first", "second":
            workers[3].order(f"say:{word}")
            launcher.prints(word)
        assert_idles(launcher)
    assert ping.exits(0).out == "served\n"
    status.exits(0).prints("running")
    order_all(workers, "exit:0")
    launcher.exits(0)


def test_the_last_descriptor_does_not_open_the_store_to_another_user(box):
    require_root("a second user")
    launcher = box.start("rankrun --no-probe puppet.py")
    ping = f"python3 try_port.py {box.workers(1)[0]['MASTER_PORT']} ping"
    with short_of_descriptors(box, launcher, spare=1):
        assert box.run(ping, uid=OTHER_USER_ID).out == "refused\n"
        assert box.run(ping).out == "served\n"


@pytest.mark.parametrize("node", [0, 1], ids=["coordinator", "member"])
def test_a_run_forms_once_there_are_descriptors_again(box, node):
    command = f"rankrun --nnodes 2 --master-port {free_port()} --verbose record.py"
    early = box.start(command, env={"PET_NODE_RANK": str(node)})
    early.says("waiting" if node else "reached")
    with short_of_descriptors(box, early, spare=node):
        late = box.start(command, env={"PET_NODE_RANK": str(1 - node)})
        late.says("waiting")
    all_exit([early, late], 0)


def test_a_stalled_console_on_top_does_not_make_a_node_look_dead(box):
    command = (f"rankrun --nnodes 2 --master-port {free_port()} --node-timeout 2 --max-restarts 1 "
               f"--tee 1 puppet.py say:{'x' * 100000}")
    first = box.start(command, env={"PET_NODE_RANK": "0"})
    stuck = box.start(command, env={"PET_NODE_RANK": "1"}, stdout=subprocess.PIPE)
    workers = next_attempt(box, [HOSTNAME] * 2)
    with short_of_descriptors(box, stuck):
        workers[0].order("exit:1")
        let_time_pass(4)
    box.start("cat", stdin=stuck.popen.stdout)
    order_all(next_attempt(box, [HOSTNAME] * 2, after=workers), "exit:0")
    all_exit([first, stuck], 0)


def test_the_daemon_neither_spins_nor_fills_its_log(box):
    daemon = box.start_daemon("--metrics 127.0.0.1:0")
    port = int(daemon.says(r"metrics on \S+:(\d+)")[1])
    with short_of_descriptors(box, daemon):
        scraper = socket.create_connection(("127.0.0.1", port), 30)
        scraper.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        launcher = box.start(
            f"rankrun --rdzv-backend c10d --rdzv-endpoint {daemon.endpoint} --nnodes 2 record.py")
        wait_until(lambda: "open files" in daemon.err, "the daemon's warning")
        assert_idles(daemon)
    with scraper:
        assert re.match(rb"HTTP/1.. 200", scraper.recv(4096))
    all_exit([launcher, box.start(launcher.label)], 0)
    assert len(daemon.err.splitlines()) < 10
