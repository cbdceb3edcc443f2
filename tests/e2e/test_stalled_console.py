"""While nobody reads the console, workers wait, no line is lost and no node is."""

import os
import re
import subprocess

import pytest

from harness.nodes import all_exit
from harness.ports import free_port
from harness.waiting import let_time_pass

LINES = 100000
# This is longer than the timeout plus the lease's slack and margin.
STALL_SECS = 6


@pytest.mark.parametrize("nodes, flags, stream", [
    ("2", "--tee 3", "stdout"), ("1:2", "--tee 3", "stdout"),
    ("1:2", "--tee 3", "stderr"), ("1:2", "", "stderr")])
def test_nobody_reads_for_longer_than_the_timeout(box, nodes, flags, stream):
    box.write("talk.sh", f"""#!/bin/sh
python3 record.py
seq {LINES} >&{1 if stream == "stdout" else 2}
touch done
""")
    command = (f"rankrun --nnodes {nodes} --rdzv-endpoint 127.0.0.1:{free_port()} --rdzv-backend "
               f"c10d --node-timeout 3 --verbose {flags} --no-python ./talk.sh")
    launchers = [box.start(command, **{stream: subprocess.PIPE}) for _ in range(2)]
    box.workers(2)
    let_time_pass(STALL_SECS)
    assert not (box / "done").exists()
    readers = [box.start("cat", stdin=getattr(each.popen, stream)) for each in launchers]
    all_exit(launchers + readers, 0)
    assert len(box.workers()) == 2
    for reader in readers:
        # Without --tee, the launcher's own lines may cut into the worker's.
        text = re.sub(r"rankrun: .*\n|\[default0\]:", "", reader.out)
        assert text.split() == [str(line) for line in range(1, LINES + 1)]


def test_restarts_go_on_while_nobody_reads_the_launchers_own_lines(box):
    unread, console = os.pipe()
    os.write(console, b"\n" * 65536)
    launcher = box.start(["rankrun", "--max-restarts=3", "--no-python", "sh", "-c",
                          "[ $TORCHELASTIC_RESTART_COUNT = 3 ] && exec python3 puppet.py"],
                         stderr=console)
    os.close(console)
    [worker] = box.workers(1)
    reader = box.start("cat", stdin=unread)
    os.close(unread)
    worker.order("exit:0")
    all_exit([launcher, reader], 0)
    assert re.findall(r"restart (\d) of 3", reader.out) == ["1", "2", "3"]
