"""The launcher's own costs: its workers are shell commands."""

import contextlib
import functools
import os
import re
import select
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from figures import medians, print_gain, print_row
from harness.ports import free_port
from harness.process import descendants_of
from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.waiting import wait_until

WORKERS = 8
ROUNDS = 5
QUICK_ROUNDS = 101
LINES_PER_WORKER = 200_000
LINE = "epoch 12 step 3456 loss 0.78901 rate 0.00025 tokens/s 123456"
QUIET = {"stderr": subprocess.DEVNULL}


def command(launcher, *arguments):
    return [launcher, "--standalone", f"--nproc-per-node={WORKERS}", "--no-python", *arguments]


def program_of(pid):
    return Path(f"/proc/{pid}/comm").read_text().strip()


@contextlib.contextmanager
def idle_job(launcher, flags, script):
    """Yields the launcher and its own processes. Each worker awaits a line first."""
    process = subprocess.Popen(
        command(launcher, *flags, "sh", "-c", f"read -r _; {script}"),
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **QUIET)

    def workers():
        return {pid for pid in descendants_of(process.pid) if program_of(pid) == "sh"}

    try:
        wait_until(lambda: len(workers()) == WORKERS, "the workers", TORCH_TIMEOUT_SECS)
        yield process, {process.pid} | descendants_of(process.pid) - workers()
    finally:
        process.terminate()
        process.communicate()


def pss_mib(pids):
    rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(re.search(r"^Pss: +(\d+)", text, re.M)[1]) for text in rollups) / 1024


def cpu_secs(pids):
    # The clock that clock_getcpuclockid(3) gives; /proc counts only whole ticks.
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def run_msecs(argv, **options):
    start = time.perf_counter()
    subprocess.run(argv, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                   **QUIET, **options)
    return (time.perf_counter() - start) * 1000


def idle_memory(launcher):
    with idle_job(launcher, [], "true") as (_, own):
        return pss_mib(own)


def tee(launcher):
    """Returns lines per second of the launcher's CPU, and its PSS after them."""
    script = f"yes '{LINE}' | head -n {LINES_PER_WORKER}; exec sleep 600"
    with tempfile.TemporaryDirectory() as logs, \
            idle_job(launcher, ["--tee=1", f"--log-dir={logs}"], script) as (process, own):
        start, lines = cpu_secs(own), 0
        process.stdin.write(b"\n" * WORKERS)
        # torchrun holds its last lines in a buffer until it exits.
        while lines < 0.99 * WORKERS * LINES_PER_WORKER:
            if not (chunk := process.stdout.read(1 << 20)):
                sys.exit(f"{launcher} ended after {lines} lines")
            lines += chunk.count(b"\n")
        return lines / (cpu_secs(own) - start), pss_mib(own)


def stop_msecs(launcher):
    """From one rank's failure to the exit of four launchers with four ranks each."""
    script = 'echo; if [ "$RANK" = 9 ]; then read -r _; exit 42; fi; exec sleep 600'
    flags = ["--nnodes=4", "--nproc-per-node=4", f"--master-port={free_port()}", "--no-python"]
    nodes = [subprocess.Popen([launcher, f"--node-rank={node}", *flags, "sh", "-c", script],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, **QUIET)
             for node in range(4)]
    for node in nodes:
        node.stdout.read(4)
    start = time.perf_counter()
    nodes[2].stdin.close()
    if [node.wait() for node in nodes] != [42] * 4:
        sys.exit("the nodes did not all exit 42")
    return (time.perf_counter() - start) * 1000


def restart_msecs(launcher):
    """From a worker's failure to the start of the last new one, with four members."""
    script = "echo; read -r _; exit 42"
    flags = ["--nnodes=4", "--max-restarts=1", "--rdzv-backend=c10d", "--rdzv-id=bench",
             f"--rdzv-endpoint=localhost:{free_port()}", "--no-python"]
    nodes = [subprocess.Popen([launcher, *flags, "sh", "-c", script], bufsize=0,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, **QUIET)
             for _ in range(4)]

    def await_workers():
        for node in nodes:
            if not (select.select([node.stdout], [], [], TORCH_TIMEOUT_SECS)[0]
                    and node.stdout.read(1)):
                sys.exit(f"a member of {launcher} started no worker")

    try:
        await_workers()
        start = time.perf_counter()
        nodes[2].stdin.write(b"\n")
        await_workers()
        return (time.perf_counter() - start) * 1000
    finally:
        for node in nodes:
            node.terminate()
        for node in nodes:
            node.communicate()


def median_for_each(measure, subjects, rounds=ROUNDS):
    return medians([functools.partial(measure, subject) for subject in subjects], rounds)


def start_row(rankrun, torchrun):
    hydra = shutil.which("mpiexec.hydra")
    if not hydra:
        sys.exit("bench: needs mpiexec.hydra; run contrib/setup.sh")
    argv = command(rankrun, "/bin/true")
    ours, in_memory, hydras = medians([
        lambda: run_msecs(argv),
        lambda: run_msecs(argv, env={**os.environ, "TMPDIR": "/dev/shm"}),
        lambda: run_msecs([hydra, "-n", str(WORKERS), "/bin/true"]),
    ], QUICK_ROUNDS)
    [theirs] = median_for_each(run_msecs, [command(torchrun, "/bin/true")])
    title = f"start and reap {WORKERS} of /bin/true, ms"
    print_gain(title, ours, theirs, 200)
    print_gain(title, ours, hydras, 1.25, "hydra")
    # The difference is what the workers' folders cost on the disk.
    print_gain("  with TMPDIR=/dev/shm", in_memory, theirs)
    print_gain("  with TMPDIR=/dev/shm", in_memory, hydras, peer="hydra")


def memory_row(*launchers):
    print_gain("PSS of the launcher's processes, MiB", *map(idle_memory, launchers), 100)


def tee_row(*launchers):
    rates, sizes = zip(*map(tee, launchers))
    print_gain("--tee, lines per second of launcher CPU", *rates, more_is_better=True)
    print_gain("--tee, PSS after the last line, MiB", *sizes)


def nodes_row(*launchers):
    print_gain("one of 4 nodes fails, all restart, ms",
               *median_for_each(restart_msecs, launchers, 3))
    # torchrun has no figure here: it leaves the other nodes running.
    print_row("one of 16 ranks fails, 4 nodes stop, ms",
              *median_for_each(stop_msecs, launchers[:1]))
