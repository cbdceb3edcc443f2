"""rankctl, on the launcher's host and at an endpoint."""

import json
import re
import signal

import pytest

from harness.isolation import OTHER_USER_ID, require_root
from harness.nodes import all_exit, start_static
from harness.ports import free_port, hold_port
from harness.protocol import Caller, allow_many_sockets, start_run
from harness.waiting import wait_until
from harness.workers import order_all

TOKEN = {"RANKRUN_TOKEN": "correct-horse-battery-staple"}


@pytest.fixture(autouse=True)
def own_network():
    require_root("a host on which the user has no other run")


def ask(box, arguments="status", **options):
    return json.loads(box.run(f"rankctl {arguments} --json", **options).out)


def states(box, arguments="status"):
    return [member["state"] for member in ask(box, arguments)["members"]]


def test_status_shows_the_one_run_on_this_host(box):
    box.start("rankrun --nproc-per-node 3 --rdzv-id mine puppet.py")
    worker = box.workers(3)[0]
    status = ask(box)
    assert (status["run_id"], status["state"], status["world_size"]) == ("mine", "running", 3)
    assert status["master_port"] == int(worker["MASTER_PORT"])
    box.run("rankctl status").prints(r"^workstation +0-2 +running +0 +\d+s ago$")


def test_a_run_is_listed_once_however_many_launchers_it_has(box):
    start_static(box, "--rdzv-id wide puppet.py", count=3)
    box.start("rankrun --rdzv-id narrow puppet.py")
    box.workers(4)
    assert [(run["run_id"], run["nodes"]) for run in ask(box, "list")] == [
        ("narrow", 1), ("wide", 3)]
    box.run("rankctl list").prints(r"^wide +running +3/3 +3 +0 +\d+s +puppet.py$")
    box.run("rankctl status --json", code=1).says("--run")
    assert ask(box, "status --run wide")["world_size"] == 3


def test_another_user_sees_nothing_on_this_host(box):
    box.start("rankrun puppet.py")
    port = box.workers(1)[0]["MASTER_PORT"]
    assert ask(box, "list", uid=OTHER_USER_ID) == []
    box.run(f"rankctl status --endpoint localhost:{port}", code=125, uid=OTHER_USER_ID)
    assert ask(box, f"status --endpoint localhost:{port}")["world_size"] == 1


def test_a_member_answers_for_a_coordinator_on_another_host(box, network):
    hosts = network.hosts(2)
    start_static(box, "--nproc-per-node 2 puppet.py", hosts=hosts)
    box.workers(4)
    members = ask(box, on=hosts[1])["members"]
    assert [(member["node"], member["first_rank"]) for member in members] == [
        ("node1", 0), ("node2", 2)]


def test_status_says_who_is_missing(box):
    launcher = box.start(f"rankrun --nnodes 3 --master-port {free_port()} --verbose puppet.py")
    launcher.says("reached")
    status = ask(box)
    assert (status["state"], status["nodes"], status["world_size"]) == ("joining", 1, 0)
    assert "1-2" in status["note"]


def test_a_launcher_without_a_coordinator_says_so(box):
    port = free_port()
    box.start(f"rankrun --nnodes 2 --node-rank 1 --master-port {port} puppet.py")
    run, = wait_until(lambda: ask(box, "list"), "the launcher")
    assert run["state"] == "connecting" and str(port) in run["note"]


def test_status_counts_attempts_and_names_the_last_failure(box):
    box.start("rankrun --max-restarts 2 puppet.py")
    first, = box.workers(1)
    first.order("exit:7")
    box.workers(2)
    status = ask(box)
    assert status["attempt"] == 1 and "exit 7" in status["note"]


def test_finished_and_silent_nodes_stand_out(box):
    launchers = start_static(box, "--node-timeout 20 puppet.py", count=3)
    workers = box.workers(3)
    where = f"status --endpoint localhost:{workers[0]['MASTER_PORT']}"
    workers[1].order("exit:0")
    launchers[2].signal(signal.SIGSTOP)
    wait_until(lambda: states(box, where) == ["running", "finished", "silent"], "the states")
    launchers[2].signal(signal.SIGCONT)
    order_all(workers, "exit:0")
    all_exit(launchers, 0)


def test_the_token_is_needed_at_an_endpoint(box):
    box.start("rankrun puppet.py", env=TOKEN)
    command = f"rankctl status --endpoint localhost:{box.workers(1)[0]['MASTER_PORT']}"
    box.run(command, code=125).says("token")
    box.run(command, code=125, env={"RANKRUN_TOKEN": "wrong"}).says("token")
    box.run(command, env=TOKEN).prints("running")


def test_an_observer_cannot_join(box):
    daemon = box.start_daemon("--auth none")
    observer = Caller(daemon.endpoint)
    observer.greet("job", observer=True)
    observer.join(0, 1)
    with pytest.raises(EOFError):
        observer.receive("run_state")


def test_a_thousand_nodes_fit_a_screen(box):
    allow_many_sockets()
    daemon = box.start_daemon("--auth none")
    members = start_run(daemon.endpoint, "big", 1000)
    members[500].socket.close()
    where = f"status --endpoint {daemon.endpoint} --run big"

    def table_after_heartbeats():
        for member in members[:500] + members[501:]:
            member.send(type="heartbeat")
        table = box.run(f"rankctl {where}")
        return "disconnected" in table.out and "silent" not in table.out and table

    table = wait_until(table_after_heartbeats, "the closed connection")
    table.prints(r"^gpu\[0000-0499,0501-0999\] +0-3999,4008-7999 +running",
                 r"^gpu0500 +4000-4007 +disconnected")
    assert len(table.out.splitlines()) == 4


def test_watch_waits_for_a_run_repeats_and_ends_with_it(box):
    watch = box.start("rankctl status --watch")
    watch.says("waiting")
    box.start("rankrun puppet.py")
    worker, = box.workers(1)
    watch.prints(r"(?s)HEARTBEAT.*HEARTBEAT")
    worker.order("exit:0")
    watch.exits(0)


def test_a_run_id_stays_text(box):
    run_id = 'a\x1b[2J"\nb'
    box.start(["rankrun", "--rdzv-id", run_id, "puppet.py"])
    box.workers(1)
    assert ask(box)["run_id"] == run_id
    for command in "list", "status":
        assert not re.search("\x1b|^b", box.run(f"rankctl {command}").out, re.MULTILINE)


def test_nothing_to_show(box):
    assert ask(box, "list") == []
    box.run("rankctl status", code=1).says("no run")
    port = free_port()
    box.run(f"rankctl list --endpoint 127.0.0.1:{port}", code=1).says(str(port))


def test_an_unknown_run_is_named(box):
    box.run(f"rankctl status --endpoint {box.start_daemon().endpoint} --run absent",
            code=1).says("no run.*absent")


def test_a_port_that_never_answers_is_given_up(box):
    with hold_port() as other:
        box.run(f"rankctl list --endpoint 127.0.0.1:{other.getsockname()[1]}",
                code=1).says("no answer")


@pytest.mark.parametrize("arguments, fact", [
    ("", "status"), ("stats", "stats"), ("status 17", "--job"), ("status --job x", "--job"),
    ("status --job", "--job"), ("list --endpoint head", "--endpoint"), ("list --frob", "--frob"),
    ("list --job 1 --endpoint localhost:1", "--endpoint"),
])
def test_bad_input_exits_2(box, arguments, fact):
    box.run(f"rankctl {arguments}", code=2).says(fact)
