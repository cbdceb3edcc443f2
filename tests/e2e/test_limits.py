"""Past a limit of docs/limits.md, the refusal needs little memory and time."""

import contextlib
import json
import socket
import struct

import pytest

from harness.protocol import VERSION, Caller, start_run

# Seconds of CPU, since a loaded machine stretches those on the clock.
CAPPED = f"prlimit --as={384 << 20} --cpu=10"
MIB = 1 << 20


def items(text, count):
    return ", ".join(text.format(number) for number in range(count))


def multiplied(first, pattern):
    levels = (f"a{n}: &a{n} " + pattern.format(items(f"*a{n - 1}", 9)) for n in range(1, 30))
    return "\n".join([f"a0: &a0 {first}", *levels, ""])


def connect(endpoint):
    host, port = endpoint.rsplit(":", 1)
    return socket.create_connection((host, int(port)))


def assert_hung_up(connection, seconds):
    """The seconds are fewer than a caller gets who is merely slow."""
    connection.settimeout(seconds)
    with contextlib.suppress(ConnectionResetError):
        assert connection.recv(1) == b""


def long_text():
    return f"a: &a {'x' * MIB}\n"


CONFIGS = {
    "4 MiB": lambda: "#" * (4 * MIB + 1),
    "64 deep": lambda: "a: " + "[" * (3 * MIB),
    "10000 anchors": lambda: f"a: [{items('&a{} x', 10001)}]",
    "100000 aliases": lambda: "a: &a x\nb: [" + "*a," * MIB + "]",
    "1000000 keys and values": lambda: "a: [" + "x," * (2 * MIB - 9) + "]",
    "more than 1000$": lambda: multiplied("{}", "{{<<: [{}]}}") + "launch: *a29",
    "20000 keys": lambda: f"a: &a {{{items('k{}: x', 200000)}}}\n<<: [{items('*a', 999)}]",
    "command must be plain": lambda: multiplied("x", "[{}]") + "launch: {command: *a29}",
    "command has more than 4096": lambda: f"launch: {{command: [{items('x', 4097)}]}}",
    "env has more than 4096": lambda: f"launch: {{env: {{{items('V{}: x', 300000)}}}}}",
    "command larger than 4": lambda: long_text() + f"launch: {{command: [{items('*a', 4000)}]}}",
    "env larger than 4 MiB": lambda: long_text() + f"launch: {{env: {{{items('V{}: *a', 4000)}}}}}",
    "role.*1024 bytes": lambda: long_text() + "launch: {role: *a}",
}


@pytest.mark.parametrize("complaint", CONFIGS)
def test_a_config_past_a_limit(box, complaint):
    box.write("c.yaml", CONFIGS[complaint]())
    box.run(f"{CAPPED} rankrun --config c.yaml", code=2).says(f"c.yaml.*{complaint}")


def test_a_long_key_that_aliases_repeat(box):
    box.write("c.yaml", long_text() + "*a : x\n" * 100000)
    box.run(f"{CAPPED} rankrun --dry-run --config c.yaml record.py")


def test_a_config_at_the_limits(box):
    box.write("c.yaml", multiplied("x", "[{}]") + f"""\
deep: {"[" * 63}{"]" * 63}
anchors: [{items("&b{} x", 9970)}]
weights: [{"0.5," * 970_000}]
launch:
  nproc_per_node: 1024
  role: {"r" * 1024}
  command: [{items("x", 4096)}]
  env: {{{items("V{}: x", 4096)}}}
""")
    box.run(f"{CAPPED} rankrun --dry-run --config c.yaml").prints("V4095=x")


@pytest.mark.parametrize("command, env, complaint", [
    ("rankrun --config /dev/zero x", {}, "4 MiB"),
    ("rendezvousd --listen 127.0.0.1:0 --config /dev/zero", {}, "4 MiB"),
    ("rankrun --token-file /dev/zero x", {}, "4096 bytes"),
    ("rankrun --shards huge x", {}, "1024 MiB"),
    ("rankrun --shards 10000001 x", {}, "10000000"),
    ("rankrun --nnodes 100001 x", {}, "100000"),
    ("rankrun --nproc-per-node 1025 x", {}, "1024"),
    (f"rankrun --rdzv-id {'x' * 1025} x", {}, "1024 bytes"),
    (f"rankrun --preload {'x' * 16385} x", {}, "16384 bytes"),
    ("rankrun x", {"SLURM_RANKRUN_FLAGS": "--quiet " * 513}, "4096 bytes"),
    ("rankrun x", {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "n" + "[0-999999999]" * 9},
     "100000 nodes"),
], ids=lambda value: value[:30] if isinstance(value, str) else "")
def test_other_input_past_a_limit(box, command, env, complaint):
    with box.write("huge", "").open("w") as sparse:
        sparse.truncate(1024 * MIB + 1)
    box.run(f"{CAPPED} {command}", code=2, env=env).says(complaint)


@pytest.mark.parametrize("admitted, limit", [(False, 8 << 10), (True, 256 << 10)])
def test_a_message_past_the_limit_closes_its_connection_unread(box, admitted, limit):
    daemon = box.start_daemon("--auth none", under=CAPPED.split())
    within, past = Caller(daemon.endpoint), Caller(daemon.endpoint)
    padding = "x" * (limit - 200)
    if admitted:
        within.greet("", observer=True)
        past.greet("", observer=True)
        within.send(type="query", padding=padding)
    else:
        within.send(type="hello", version=VERSION, run="a", nonce="0" * 32, padding=padding)
    within.receive("challenge", "end_of_status")
    past.socket.sendall(struct.pack(">I", limit + 1))
    assert_hung_up(past.socket, 20)


def test_the_longest_names_fit_into_the_handshake(box):
    daemon = box.start_daemon()
    name = "\x01" * 1024
    box.run(["rankrun", "--rdzv-endpoint", daemon.endpoint, "--rdzv-id", name, "--role", name,
             "--log-dir", "logs", "record.py"])
    assert box.workers(1)[0]["TORCHELASTIC_RUN_ID"] == name


@pytest.mark.parametrize("line, count, complaint", [
    ("x" * 32769, 1, "list:1: .*32768"), ("x", 10_000_001, "10000000 items")], ids=["long", "many"])
def test_a_list_of_shards_past_a_limit(box, line, count, complaint):
    box.write("list", f"{line}\n" * count)
    box.run(f"{CAPPED} rankrun --shards list record.py", code=2).says(complaint)


@pytest.mark.parametrize("key", ["max_runs", "max_members_per_run", "max_members_per_peer"])
def test_a_member_past_a_limit_of_the_daemon(box, key):
    box.write("d.yaml", f"{key}: {1 if key == 'max_runs' else 100}")
    daemon = box.start_daemon("--auth none --config d.yaml", under=CAPPED.split())
    members = start_run(daemon.endpoint, "a", 100)
    box.run(f"rankrun --nnodes 101 --rdzv-backend c10d --rdzv-endpoint {daemon.endpoint} "
            "--rdzv-id b --no-auth record.py", code=125).says(key)
    members[0].send(type="query")
    members[0].receive("end_of_status")


def test_the_oldest_of_too_many_unauthenticated_connections_is_closed(box):
    daemon = box.start_daemon(under=CAPPED.split(), env={"RANKRUN_TOKEN": "sesame"})
    callers = []
    for _ in range(257):
        callers.append(Caller(daemon.endpoint))
        callers[-1].send(type="hello", version=VERSION, run="a", nonce="0" * 32)
        callers[-1].receive("challenge")
    assert_hung_up(callers[0].socket, 5)
    callers[1].send(type="proof")
    callers[1].receive("refuse")


def test_a_request_for_metrics_past_the_limit(box):
    daemon = box.start_daemon("--metrics 127.0.0.1:0", under=CAPPED.split())
    client = connect(daemon.says(r"metrics on (\S+)")[1])
    client.sendall(b"GET /metrics HTTP/1.1\r\nPadding: " + b"x" * 8192 + b"\r\n\r\n")
    assert client.recv(10) == b"HTTP/1.1 4"


def test_a_length_past_the_limit_of_the_store_or_the_tracker(box):
    launcher = box.start(f"{CAPPED} rankrun --xgboost puppet.py")
    worker, = box.workers(1)
    validate_and_set = struct.pack("=BIB", 0, 0x3C85F7CE, 1)
    for port, start in [
        ("MASTER_PORT", validate_and_set + struct.pack("=Q", 8193)),
        ("MASTER_PORT", validate_and_set + struct.pack("=QcQ", 1, b"k", 8 * MIB + 1)),
        ("DMLC_TRACKER_PORT", struct.pack("=II", 0xFF99, 16 * MIB + 1)),
    ]:
        box.run(["python3", "-c", f"""import socket
client = socket.create_connection(("127.0.0.1", {worker[port]}), 8)
client.sendall({start})
while client.recv(4):
    pass"""])
    worker.order("exit:0")
    launcher.exits(0)


def test_an_endless_line_is_broken(box):
    launcher = box.run(f"{CAPPED} rankrun --tee 1 --log-line-prefix-template . --no-python "
                       f"head -c {3 * MIB} /dev/zero")
    assert [len(line) for line in launcher.out.splitlines()] == [1 + MIB] * 3


@pytest.mark.parametrize("flags, script, complaint", [
    ("--pmi", "cat /dev/zero >&$PMI_FD", "not PMI"),
    ("", "python3 -c 'import rankrun; rankrun.all_gather(bytes(2**20 + 1))'", "1 MiB"),
    ("--nproc-per-node 4", "python3 -c 'import rankrun as r; r.all_gather(bytes(2**20))'", "4 MiB"),
], ids=["PMI", "a value", "all values"])
def test_a_worker_that_says_too_much(box, flags, script, complaint):
    box.run([*CAPPED.split(), "rankrun", *flags.split(), "--no-python", "bash", "-c",
             f"{script} || exit 1"], code=1).says(complaint)


def test_a_peer_that_asks_and_never_reads_is_closed(box):
    daemon = box.start_daemon("--auth none", under=CAPPED.split())
    members = start_run(daemon.endpoint, "a", 100)
    observer = Caller(daemon.endpoint)
    observer.greet("", observer=True)
    with pytest.raises(ConnectionError):
        for _ in range(10**6):
            observer.send(type="query")
    members[0].send(type="query")
    members[0].receive("end_of_status")


def test_a_key_or_value_of_pmi_past_the_limit(box):
    puts = [(64, 1024), (65, 1), (1, 1025)]
    script = "".join(f"echo cmd=put kvsname=x key={'k' * key} value={'v' * value} >&$PMI_FD; "
                     "head -n1 <&$PMI_FD; " for key, value in puts)
    launcher = box.run([*CAPPED.split(), "rankrun", "--pmi", "--no-python", "bash", "-c", script])
    assert [line.split()[1] for line in launcher.out.splitlines()] == ["rc=0", "rc=-1", "rc=-1"]


@pytest.mark.parametrize("size, message", [
    (16 * MIB - 99, "x" * 2042 + "[...]"), (16 * MIB, "exit 3")], ids=["within", "past"])
def test_a_huge_error_file_is_shortened_or_ignored(box, size, message):
    box.write("error.json", json.dumps({"message": "x" * size}))
    box.run(f"{CAPPED} rankrun --report r.json --no-python sh -c "
            "'cp error.json $TORCHELASTIC_ERROR_FILE; exit 3'", code=3)
    assert box.json("r.json")["cause"]["message"] == message
