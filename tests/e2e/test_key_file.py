"""Outside Slurm and without a token, the user's own key keeps strangers out."""

import shutil
import signal
import socket
import stat

import pytest

from harness.attempts import next_attempt
from harness.isolation import OTHER_USER_ID, require_root
from harness.nodes import all_exit
from harness.plan import dry_run
from harness.ports import free_port
from harness.protocol import Impostor
from harness.workers import assert_world, order_all

KEY = ".config/rankrun/key"
ADVICE = ("copy .*" + KEY, "RANKRUN_TOKEN", "--no-auth on every node")


@pytest.fixture
def port(box):
    return free_port()


@pytest.fixture
def start_node(box, port):
    def start(rank, arguments="record.py", **options):
        return box.start(f"rankrun --nnodes 2 --master-port {port} --node-rank {rank} {arguments}",
                         **options)

    return start


def test_the_key_is_made_on_first_need_and_kept(box, start_node):
    box.run("rankrun --nproc-per-node 2 record.py")
    plan = dry_run(box, "--nnodes 2 record.py")
    assert KEY in plan["authentication"].value and not (box / ".config").exists()
    first, _ = all_exit([start_node(rank, "--verbose record.py") for rank in (0, 1)], 0)
    key = (box / KEY).read_text()
    assert stat.S_IMODE((box / KEY).stat().st_mode) == 0o600 and len(key.strip()) == 64
    assert "unauthenticated" not in first.err and key.strip() not in first.err
    all_exit([start_node(rank) for rank in (0, 1)], 0)
    assert (box / KEY).read_text() == key


def test_a_hundred_nodes_that_start_at_once_make_one_key(box, port):
    box.write("start.sh", f"""#!/bin/bash
        mkfifo gate; exec 3<>gate
        for rank in $(seq 0 99); do
            (read -r -u3; exec rankrun --nnodes 100 --node-rank $rank --master-port {port} \\
                --no-python true) &
            launchers+=($!)
        done
        printf '\\n%.0s' $(seq 100) >&3
        for launcher in "${{launchers[@]}}"; do wait $launcher || exit; done""")
    box.run("./start.sh").says("100 ranks on 100 nodes")
    assert [path.name for path in (box / KEY).parent.iterdir()] == ["key"]


def test_another_user_cannot_join_or_restart_an_elastic_run(box, network):
    hosts = network.hosts(3)
    command = ("rankrun --nnodes 2:3 --rdzv-backend c10d --rdzv-endpoint node1 "
               "--rdzv-conf last_call_timeout=0 puppet.py")
    launchers = [box.start(command, on=host) for host in hosts[:2]]
    workers = box.workers(2)
    outsider = {"on": hosts[2], "uid": OTHER_USER_ID, "env": box.other_home(uid=OTHER_USER_ID)}
    box.run(command, code=125, **outsider).says(*ADVICE)
    box.run(command.replace("puppet", "--no-auth puppet"), code=125, **outsider).says("key")
    status = "rankctl status --endpoint node1:29400"
    box.run(status, code=125, **outsider).says("key")
    box.run(status, on=hosts[2]).prints("running")
    order_all(workers, "exit:0")
    all_exit(launchers, 0)
    assert len(box.workers()) == 2


@pytest.mark.parametrize("saved", ["{}\n", "{}", "\ufeff{}\r\n"])
def test_a_node_with_another_key_gets_in_once_the_key_is_copied(box, start_node, saved):
    first, home = start_node(0), box.other_home()
    start_node(1, env=home).exits(125).says(*ADVICE)
    (box / "home" / KEY).write_text(saved.format((box / KEY).read_text().strip()))
    all_exit([start_node(1, env=home), first], 0)


@pytest.mark.parametrize("with_token", [0, 1])
def test_a_node_may_be_given_the_key_as_its_token(box, start_node, with_token):
    box.write(KEY, "0123456789abcdef\n").chmod(0o600)
    env = {"RANKRUN_TOKEN": "0123456789abcdef", "HOME": "/nonexistent"}
    all_exit([start_node(rank, env=env if rank == with_token else {}) for rank in (0, 1)], 0)


@pytest.mark.parametrize("home", ["/usr", "/nonexistent", ""])
def test_a_home_that_cannot_hold_a_key_exits_2(box, start_node, home):
    start_node(0, env={"HOME": home}).exits(2).says(KEY, *ADVICE[1:])
    first, _ = all_exit([start_node(rank, "--no-auth record.py", env={"HOME": home})
                         for rank in (0, 1)], 0)
    first.says("2 ranks on 2 nodes.*unauthenticated")


@pytest.mark.parametrize("text, mode, complaint", [
    ("secret\n", 0o644, "chmod 600"), ("", 0o600, "empty")])
def test_a_key_that_is_no_secret_is_not_used_or_replaced(box, start_node, text, mode, complaint):
    box.write(KEY, text).chmod(mode)
    start_node(0).exits(2).says(KEY, complaint)
    assert (box / KEY).read_text() == text


@pytest.mark.parametrize("first, second", [("--no-auth", ""), ("", "--no-auth")])
def test_no_auth_on_one_node_alone_forms_no_run(box, start_node, first, second):
    start_node(0, f"--verbose {first} record.py").says("reached")
    start_node(1, f"{second} record.py").exits(125).says("--no-auth on every node")
    assert not box.workers()


def test_no_auth_and_a_token_exclude_each_other(start_node):
    start_node(0, "--no-auth record.py", env={"RANKRUN_TOKEN": "sesame"}).exits(2).says(
        "--no-auth", "RANKRUN_TOKEN")


@pytest.mark.parametrize("challenge", [
    {"method": "none"}, {"method": "uid"}, {"method": "step"}, {"method": "invented"},
    {"method": "key"}, {"method": "token"}, {"method": "key", "munge": True},
    {"method": "munge", "munge": True}, {"method": "munge", "munge": True, "daemon": True},
    {"method": "munge", "daemon": True}, {"method": "none", "daemon": True},
], ids=str)
def test_a_coordinator_that_proves_nothing_is_not_joined(box, port, start_node, challenge):
    with socket.create_server(("127.0.0.1", port)) as listener:
        launcher = start_node(1)
        assert "join" not in Impostor(listener).welcome_anyone(**challenge)
    launcher.exits(125)


def test_a_successor_keeps_strangers_out_too(box, network):
    hosts = network.hosts(4)
    command = "rankrun --nnodes 2:3 --rdzv-backend c10d --node-timeout 3 --rdzv-endpoint"
    first, *_ = [box.start(f"{command} node1 puppet.py", on=host) for host in hosts[:3]]
    workers = next_attempt(box, ["node1", "node2", "node3"])
    first.signal(signal.SIGKILL)
    next_attempt(box, ["node3", "node2"], after=workers)
    [port] = {line.split()[3].rpartition(":")[2]
              for line in hosts[1].admin("ss -Hltn").splitlines()}
    box.run(f"{command} node2:{port} puppet.py", code=125, on=hosts[3],
            env=box.other_home()).says(*ADVICE)


@pytest.mark.parametrize("nodes", ["1", "1:2 --rdzv-conf last_call_timeout=0"])
def test_a_one_node_run_passes_by_another_users_run_at_its_port(box, nodes):
    require_root("a second user")
    command = "rankrun --rdzv-backend c10d --rdzv-endpoint localhost --nnodes"
    box.start(f"{command} {nodes} --no-python sleep 600", uid=OTHER_USER_ID,
              env=box.other_home(uid=OTHER_USER_ID)).says("1 rank")
    box.run(f"{command} 1 record.py")
    assert box.workers(1)[0]["MASTER_PORT"] != "29400"


def join(box, daemon, arguments="record.py", **options):
    return box.start(f"rankrun --nnodes 2 --rdzv-backend c10d --rdzv-endpoint {daemon.endpoint} "
                     + arguments, **options)


def test_a_daemon_without_a_token_or_munge_admits_by_its_users_key(box):
    daemon = box.start_daemon()
    daemon.says(f"admitting by the key in ~/{KEY}")
    join(box, daemon, env=box.other_home()).exits(125).says(KEY, "RANKRUN_TOKEN")
    shutil.copy(box / KEY, box / "home" / KEY)
    all_exit([join(box, daemon), join(box, daemon, env=box.other_home())], 0)
    assert_world(box.workers(), 1, 1)


def test_a_daemon_that_admits_anyone_needs_no_auth_on_the_nodes(box):
    box.run("rendezvousd", code=2, env={"HOME": "/usr"}).says("--token-file", "--auth none")
    daemon = box.start_daemon("--auth none", env={"HOME": "/usr"})
    join(box, daemon).exits(125).says("admits anyone", "--no-auth")
    all_exit([join(box, daemon, "--no-auth record.py") for _ in range(2)], 0)
