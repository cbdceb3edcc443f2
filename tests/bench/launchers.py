"""launchers.py BUILD_FOLDER: many real launchers in one run, and what an idle one costs."""

import contextlib
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from fixture import (PORT, SERVER, STEP_TIMEOUT_SECS, format_target, isolated, new_network,
                     next_line, percent_of_a_core, print_heading, print_row, running)

MANY, FEW = 500, 4
WORKERS = 2
# The first health check belongs to the start, and follows it within this time.
SETTLE_SECS = 1
IDLE_SECS = 10
IDLE_TARGET_PERCENT = 0.1
WORKER = "echo $RANK $LOCAL_RANK $GROUP_RANK $WORLD_SIZE; exec cat"


def with_keepers(launchers):
    """Finds the keepers of all the launchers in one pass over /proc."""
    groups = {launcher.pid: [launcher.pid] for launcher in launchers}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, KeyError):
            parent = int(stat.read_text().rpartition(") ")[2].split()[1])
            groups[parent].append(int(stat.parent.name))
    return groups.values()


def check_ranks(launchers):
    nodes = [sorted([int(word) for word in next_line(launcher).split()] for _ in range(WORKERS))
             for launcher in launchers]
    for group, node in enumerate(sorted(nodes)):
        if node != [[group * WORKERS + local, local, group, len(launchers) * WORKERS]
                    for local in range(WORKERS)]:
            sys.exit(f"node {group} has wrong ranks: {node}")


def measure(build, fewest, size):
    """Returns the seconds until all workers ran, and each member's idle share of a core."""
    new_network()
    workers_input, end_of_input = os.pipe()
    start = time.perf_counter()
    with contextlib.ExitStack() as stack:
        launchers = [stack.enter_context(running(
            build / "rankrun", "--quiet", f"--nnodes={fewest}:{size}", "--rdzv-backend=c10d",
            f"--nproc-per-node={WORKERS}", "--rdzv-id=load", f"--rdzv-endpoint={SERVER}:{PORT}",
            "--no-python", "sh", "-c", WORKER, stdin=workers_input, stderr=subprocess.DEVNULL))
            for _ in range(size)]
        check_ranks(launchers)
        start_secs = time.perf_counter() - start
        time.sleep(SETTLE_SECS)
        shares = percent_of_a_core(IDLE_SECS, *with_keepers(launchers))
        os.close(end_of_input)
        if any(launcher.wait(STEP_TIMEOUT_SECS) for launcher in launchers):
            sys.exit("the launchers did not all exit 0")
    os.close(workers_input)
    return start_secs, statistics.mean(shares)


def main():
    build = Path(sys.argv[1]).resolve()
    print_heading("Real launchers", "Every rank right after", "Idle, of a core for each", "Target")
    with isolated():
        for size in FEW, MANY:
            for name, fewest in ("fixed", size), ("elastic", size - 1):
                start_secs, share = measure(build, fewest, size)
                print_row(f"{size}, {name}", f"{start_secs:.2f} s", f"{share:.3f}%",
                          format_target(f"under {IDLE_TARGET_PERCENT}%",
                                        share < IDLE_TARGET_PERCENT))


if __name__ == "__main__":
    main()
