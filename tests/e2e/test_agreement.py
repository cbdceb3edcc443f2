"""Launchers whose flags would leave them waiting for each other."""

import socket

import pytest

from harness.isolation import require_root
from harness.ports import free_port
from harness.protocol import VERSION, Caller, Impostor
from harness.shards import assert_complete, command

LIST = "--shards list"


def two_nodes(address="127.0.0.1"):
    return (f"rankrun --nnodes 2 --master-addr {address} --master-port {free_port()} "
            "--verbose --node-rank")


@pytest.mark.parametrize("first, second, complaint", [
    ("--pmi", "", "--pmi is not given on node2, but given on node1"),
    ("", "--pmi", "--pmi is given on node2, but not given on node1"),
    ("--xgboost", "", "--xgboost is not given on node2, but serve on node1"),
    ("--xgboost", "--xgboost=env", "--xgboost is env on node2, but serve on node1"),
    (LIST, "", "--shards is not given on node2, but 2 items .* on node1"),
    (LIST, "--shards other", "--shards is 2 items .* on node2, but 2 items .* on node1"),
    (f"{LIST} --shard-dir a", LIST, "--shard-dir is not given on node2, but /.*/a on node1"),
    (f"{LIST} --shard-dir a", f"{LIST} --shard-dir b",
     "--shard-dir is /.*/b on node2, but /.*/a on node1"),
], ids=lambda value: value[:30])
def test_a_node_with_other_flags_is_refused(box, network, first, second, complaint):
    box.write("list", "a\nb\n")
    box.write("other", "a\nc\n")
    hosts = network.hosts(2)
    run = two_nodes(hosts[0].address)
    script = """--no-python sh -c ': >"${RANKRUN_SHARD_OUT:-ran}"'"""
    waiting = box.start(f"{run} 0 {first} {script}", on=hosts[0])
    waiting.says("reached")
    box.run(f"{run} 1 {second} {script}", on=hosts[1], code=125).says(complaint)
    waiting.says(f"warning: refused node2: {complaint}")
    box.run(f"{run} 1 {first} {script}", on=hosts[1])
    waiting.exits(0)


@pytest.mark.parametrize("fields, fact", [
    ({"spares": 1}, "--spares"), ({"node_rank": -1}, "static")])
def test_a_member_that_would_shape_the_run_otherwise_is_refused(box, fields, fact):
    daemon = box.start_daemon("--auth none")
    first, second = Caller(daemon.endpoint), Caller(daemon.endpoint)
    for caller in first, second:
        caller.greet("job")
    first.join(0, 2)
    first.send(type="heartbeat")
    first.receive("heartbeat")
    second.join(1, 2, **fields)
    assert fact in second.receive("refuse")["text"]


def test_a_release_with_another_protocol_is_told_so(box):
    caller = Caller(box.start_daemon().endpoint)
    caller.send(type="hello", version=1, run="job", nonce="0" * 32)
    refusal = caller.receive("challenge", "refuse")
    assert refusal["serious"] and f"protocol version {VERSION}, not version 1" in refusal["text"]


def test_a_launcher_that_is_refused_for_its_protocol_names_its_own_version(box):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        launcher = box.start(f"rankrun --nnodes 2 --node-rank 1 --master-addr 127.0.0.1 "
                             f"--master-port {port} --no-python true")
        coordinator = Impostor(listener)
        coordinator.refuse_hello("it is release 0.0.1, whose protocol differs")
        launcher.exits(125).says("release 0.0.1", f"protocol version {VERSION}")


def run_with_mount(box, source, target, folder):
    """The second node sees the source at the target, and names the folder."""
    require_root("a mount namespace")
    for name in source, target:
        box.write(f"{name}/.keep", "").unlink()
    run, rest = two_nodes(), f"--shards 8 {command(box)}"
    first = box.start(f"{run} 0 --shard-dir out {rest}")
    first.says("reached")
    mount = f'mount --bind {source} {target} && exec "$@"'
    box.run(f"{run} 1 --shard-dir {folder} {rest}",
            under=["unshare", "--mount", "sh", "-c", mount, "sh"])
    return first.exits(0)


def test_one_folder_may_have_two_paths(box):
    assert "warning" not in run_with_mount(box, "out", "mounted", "mounted").err
    assert_complete(box, 8)


def test_two_folders_at_one_path_get_a_warning(box):
    run_with_mount(box, "local", "out", "out").says("warning: --shard-dir /.*/out .* another")
