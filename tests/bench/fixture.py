"""What the benchmarks of scale share: a network, processes, and their costs."""

import contextlib
import os
import re
import resource
import select
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.isolation import IS_ROOT, admin, isolate_names, isolate_network
from harness.protocol import allow_many_sockets

# Every address of its /8 is local, so each node can call from one of its own.
SERVER = "10.0.0.1"
PORT = 29400
TOKEN = "the benchmark's own"
RANKS_PER_NODE = 8
LARGEST = 16384
DESCRIPTORS = LARGEST + LARGEST // RANKS_PER_NODE + 100
STEP_TIMEOUT_SECS = 120


@contextlib.contextmanager
def isolated():
    if not IS_ROOT:
        sys.exit(f"{sys.argv[0]}: needs root, to make network namespaces")
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < DESCRIPTORS:
        sys.exit(f"{sys.argv[0]}: needs `ulimit -Hn` of {DESCRIPTORS} or more")
    allow_many_sockets()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(TMPDIR=folder, RANKRUN_TOKEN=TOKEN)
        isolate_names(Path(folder))
        yield


def new_network():
    isolate_network()
    admin("ip", "address", "add", f"{SERVER}/8", "dev", "lo")


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen([str(word) for word in command], bufsize=0, **{
            "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}) as process:
        try:
            yield process
        finally:
            process.kill()


def next_line(process):
    poll = select.poll()
    poll.register(process.stdout, select.POLLIN)
    if not poll.poll(1000 * STEP_TIMEOUT_SECS) or not (line := process.stdout.readline()):
        sys.exit(f"no answer from {' '.join(process.args)}")
    return line.decode()


def cpu_secs(*pids):
    # The clock that clock_getcpuclockid(3) gives; /proc counts only whole ticks.
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def percent_of_a_core(seconds, *groups):
    """What each group of processes uses during the same stretch of time."""
    before, start = [cpu_secs(*group) for group in groups], time.perf_counter()
    time.sleep(seconds)
    return [100 * (cpu_secs(*group) - used) / (time.perf_counter() - start)
            for group, used in zip(groups, before)]


def peak_mib(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"^VmHWM:\s+(\d+)", status, re.M)[1]) / 1024


def print_heading(*titles):
    print(f"\n| {' | '.join(titles)} |\n|{'---|' * len(titles)}", flush=True)


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def format_target(target, met):
    return target if met else f"{target}: MISSED"
