"""Past a limit of docs/limits.md, the refusal needs little memory and time."""

import struct

import pytest

from harness.protocol import Caller

# Seconds of CPU, since a loaded machine stretches those on the clock.
CAPPED = f"prlimit --as={384 << 20} --cpu=5"
MIB = 1 << 20


def items(text, count):
    return ", ".join(text.format(number) for number in range(count))


def multiplied(first, pattern):
    levels = (f"a{n}: &a{n} " + pattern.format(items(f"*a{n - 1}", 9)) for n in range(1, 30))
    return "\n".join([f"a0: &a0 {first}", *levels, ""])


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
    "command larger than 4 MiB": lambda: long_text() + f"launch: {{command: [{items('*a', 4000)}]}}",
    "env larger than 4 MiB": lambda: long_text() + f"launch: {{env: {{{items('V{}: *a', 4000)}}}}}",
    "role.*1024 bytes": lambda: long_text() + "launch: {role: *a}",
}


@pytest.mark.parametrize("complaint", CONFIGS)
def test_a_config_past_a_limit(box, complaint):
    box.write("c.yaml", CONFIGS[complaint]())
    box.run(f"{CAPPED} rankrun --config c.yaml record.py", code=2).says(f"c.yaml.*{complaint}")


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
    daemon = box.start_daemon(under=CAPPED.split())
    within, past = Caller(daemon.endpoint), Caller(daemon.endpoint)
    padding = "x" * (limit - 200)
    if admitted:
        within.greet("", observer=True)
        past.greet("", observer=True)
        within.send(type="query", padding=padding)
    else:
        within.send(type="hello", version=1, run="a", nonce="0" * 32, padding=padding)
    within.receive("challenge", "end_of_status")
    past.socket.sendall(struct.pack(">I", limit + 1))
    # Well before the daemon would give up on a caller that is merely slow.
    past.socket.settimeout(20)
    assert past.socket.recv(1) == b""


def test_the_longest_names_fit_into_the_handshake(box):
    daemon = box.start_daemon()
    name = "\x01" * 1024
    box.run(["rankrun", "--rdzv-endpoint", daemon.endpoint, "--rdzv-id", name, "--role", name,
             "--log-dir", "logs", "record.py"])
    assert box.workers(1)[0]["TORCHELASTIC_RUN_ID"] == name
