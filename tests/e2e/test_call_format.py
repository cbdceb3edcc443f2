"""The Python modules copy the call format from C headers, and must agree with them."""

import subprocess
import sys

from harness.sandbox import SOURCE

# Each C expression, and the Python expression that must have the same value.
NUMBERS = [
    ("CALL_MAX_BYTES", "_call.MAX_BYTES"),
    ("CALL_REFUSAL", "_call.REFUSAL"),
    ("CALL_PROGRESS", "_call.PROGRESS"),
    ("CALL_RANK", "_call.RANK"),
    ("CALL_WORLD_SIZE", "_call.WORLD_SIZE"),
    ("CALL_BARRIER", "_call.BARRIER"),
    ("CALL_ALL_GATHER", "_call.ALL_GATHER"),
    ("CALL_BROADCAST", "_call.BROADCAST"),
    ("CALL_STEPS", "link.STEPS"),
    ("CALL_OFFER_STACKS", "link.OFFER_STACKS"),
    ("CALL_PROBE_OFF", "link.PROBE_OFF"),
    ("CALL_ANSWER", "link.ANSWER"),
    ("CALL_JOINED_GROUP", "link.JOINED_GROUP"),
    ("CALL_WARNING", "link.WARNING"),
    ("CALL_SHARED_PORT", "link.SHARED_PORT"),
    ("CALL_SHARED_TEXT", "link.SHARED_TEXT"),
    ("CALL_BROADCAST", "link.BROADCAST"),
    ("CALL_CHECKPOINT_IS_DUE", "link.CHECKPOINT_IS_DUE"),
    ("CALL_COLLECTIVE_RECORD", "link.COLLECTIVE_RECORD"),
    ("CALL_SHARD_NEXT", "_shards.NEXT"),
    ("CALL_SHARD_LEAVE", "_shards.LEAVE"),
    ("CALL_SHARD_EXCEPTION", "_shards.EXCEPTION"),
]


def printed_by_c(folder, statements):
    source, program = folder / "main.c", folder / "main"
    source.write_text('#include <stdio.h>\n#include "src/client/call.h"\n'
                      f'#include "src/shards/calls.h"\nint main(void) {{ {statements} }}\n')
    subprocess.run(["gcc", "-I", SOURCE, "-o", program, source], check=True)
    return subprocess.check_output([program])


def printed_by_python(statements):
    imports = "from rankrun import _call, _shards\nfrom _rankrun_probe import link\n"
    return subprocess.check_output([sys.executable, "-B", "-c", imports + statements],
                                   cwd=SOURCE / "plugins/python")


def test_the_numbers_agree(tmp_path):
    in_c = "".join(f'printf("{name} %d\\n", {name});' for name, _ in NUMBERS)
    in_python = "".join(f"print('{name}', {copy})\n" for name, copy in NUMBERS)
    assert printed_by_python(in_python).splitlines() == printed_by_c(tmp_path, in_c).splitlines()


def test_the_names_of_the_sockets_variables_agree(tmp_path):
    assert printed_by_python("print(_call.VARIABLE, _shards.VARIABLE)") == printed_by_c(
        tmp_path, 'puts(CALL_VARIABLE " " SLOT_VARIABLE);')


def test_both_python_clients_send_the_frame_of_the_c_header(tmp_path):
    frame = printed_by_c(tmp_path, """
        struct call_header header = {.kind = 1, .worker = 2, .number = 3, .length = 4};
        fwrite(&header, sizeof(header), 1, stdout);
        fputs("body", stdout);
    """)
    assert printed_by_python("""
import sys
from types import SimpleNamespace
write = sys.stdout.buffer.write
fake = SimpleNamespace(worker=2, write=write,
                       socket=SimpleNamespace(sendall=lambda data, flags: write(data)))
_call.Connection.send(fake, 1, 3, b"body")
link.Link.send(fake, 1, 3, b"body")
""") == 2 * frame
