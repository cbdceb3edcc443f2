"""The benchmarks' load generators at a small size, and the limit on descriptors."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness.ports import free_port

TOKEN = {"RANKRUN_TOKEN": "correct-horse-battery-staple"}


@pytest.fixture
def generators(box):
    if not os.environ.get("RANKRUN_BUILD"):
        pytest.skip("RANKRUN_BUILD is not set; tests/run.sh builds and sets it")
    for name in "members", "ranks":
        shutil.copy(Path(os.environ["RANKRUN_BUILD"], "tests/bench", name), box.dir)


class Members:
    def __init__(self, box, port, arguments):
        self.process = box.start(f"./members 127.0.0.1 {port} {arguments}", env=TOKEN,
                                 stdin=subprocess.PIPE, bufsize=0)
        self.steps = 0

    def do(self, steps):
        for step in steps:
            self.process.popen.stdin.write(step.encode())
            self.steps += 1
            self.process.wait_for(lambda: self.process.out.count("\n") == self.steps)
            assert self.process.running, self.process.err


@pytest.mark.parametrize("fewest", [300, 299])
def test_generated_members_restart_with_a_real_launcher(box, generators, fewest):
    port = free_port()
    launcher = box.start(
        f"rankrun --nnodes {fewest}:300 --nproc-per-node 8 --max-restarts 1 --rdzv-backend c10d "
        f"--rdzv-id load --rdzv-endpoint 127.0.0.1:{port} --no-python cat",
        env=TOKEN, stdin=subprocess.PIPE)
    members = Members(box, port, f"300 {fewest} 1")
    members.do("gjr")
    launcher.says("2400 ranks on 300 nodes", "ValueError: batch is empty")
    launcher.popen.stdin.close()
    members.do("f")
    launcher.exits(0)


def test_the_generator_notices_wrong_ranks(box, generators):
    port = free_port()
    box.start(f"rankrun --nnodes 3 --nproc-per-node 1 --rdzv-backend c10d --rdzv-id load "
              f"--rdzv-endpoint 127.0.0.1:{port} --no-python true", env=TOKEN)
    members = Members(box, port, "3 3 1")
    members.do("g")
    members.process.popen.stdin.write(b"j")
    members.process.exits(1).says(r"has rank \d+ of 17")


def test_generated_ranks_use_the_store(box, generators):
    launcher = box.run(["rankrun", "--standalone", "--no-python", "sh", "-c",
                        "./ranks 127.0.0.1 $MASTER_PORT 200 </dev/null"])
    assert launcher.out.strip().isdigit()


def test_a_limit_on_open_files_that_is_too_low_is_named(box):
    launcher = box.start("rankrun --standalone puppet.py", under=["prlimit", "--nofile=60"])
    port = int(box.workers(1)[0]["MASTER_PORT"])
    callers = []
    for _ in range(60):
        callers.append(socket.create_connection(("127.0.0.1", port)))
        callers[-1].sendall(bytes.fromhex("00cef7853c"))  # a store client's greeting
    launcher.says(r"open files is 60\b.*ulimit -Hn")
    for caller in callers:
        caller.close()
    box.workers(1)[0].order("exit:0")
    launcher.exits(0)
