"""coordinator.py BUILD_FOLDER PLOT: the cost of a run against its size."""

import contextlib
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import plot
from fixture import (LARGEST, PORT, RANKS_PER_NODE, SERVER, cpu_secs, format_target, isolated,
                     new_network, next_line, peak_mib, percent_of_a_core, print_heading, print_row,
                     running)

SIZES = 128, 1024, LARGEST
LOSS_SIZES = 1024, 4096, LARGEST
LOSS_LIMIT_MS = 2000
RESTARTS = 3
# A whole number of heartbeats in a run of fixed size.
IDLE_SECS = 5
# A new elastic run waits this long for the survivors of an earlier one.
SURVIVORS_CALL_SECS = 2


@dataclass(frozen=True)
class Kind:
    name: str
    elastic: bool = False
    daemon: bool = False


ELASTIC = Kind("elastic", elastic=True)
KINDS = Kind("fixed"), ELASTIC, Kind("daemon", daemon=True)


@dataclass
class Cost:
    admit_cpu_ms: float = 0
    ranks_ms: float = 0
    start_ms: float = 0
    new_ranks_ms: float = 0
    restart_ms: float = 0
    restart_cpu_ms: float = 0
    idle_percent: float = 0
    peak_mib: float = 0
    rebuild_cpu_ms: float = 0


def start_coordinator(build, kind, fewest, size):
    if kind.daemon:
        return running(build / "rendezvousd/rendezvousd", f"--listen={SERVER}:{PORT}",
                       stderr=subprocess.DEVNULL)
    return running(build / "rankrun", f"--nnodes={fewest}:{size}", "--max-restarts=100",
                   f"--nproc-per-node={RANKS_PER_NODE}", "--rdzv-backend=c10d", "--rdzv-id=load",
                   f"--rdzv-endpoint={SERVER}:{PORT}", "--restart-backoff=off", "--no-python",
                   "cat", stderr=subprocess.DEVNULL)


def start_members(build, kind, fewest, size):
    return running(build / "tests/bench/members", SERVER, PORT, size, fewest, int(not kind.daemon))


def take_step(coordinator, members, action):
    """Returns the ms until all had ranks and until it was done, and of CPU time."""
    used = cpu_secs(coordinator.pid)
    members.stdin.write(action.encode())
    ranks_ms, done_ms = map(int, next_line(members).split())
    # The last member states are still on their way, and belong to this step.
    time.sleep(min(done_ms / 1000 / 4, 0.5))
    return ranks_ms, done_ms, 1000 * (cpu_secs(coordinator.pid) - used)


def loss_cpu_ms(build, size, action):
    """The coordinator's CPU time from the loss of half the members until the others start."""
    new_network()
    with start_coordinator(build, ELASTIC, size // 2, size) as coordinator, \
            start_members(build, ELASTIC, size // 2, size) as members:
        take_step(coordinator, members, "g")
        time.sleep(SURVIVORS_CALL_SECS)
        take_step(coordinator, members, "j")
        return take_step(coordinator, members, action)[2]


def print_losses(build):
    print_heading("Half of the members", *(f"Of {size:,}" for size in LOSS_SIZES), "Target")
    for title, action, limit in [("Exit", "x", LOSS_LIMIT_MS), ("Fall silent", "s", None)]:
        costs = [loss_cpu_ms(build, size, action) for size in LOSS_SIZES]
        print_row(title, *(f"{ms:,.0f} ms" for ms in costs),
                  format_target(f"under {limit:,} ms", costs[-1] < limit) if limit else "")


def measure(build, kind, size):
    fewest = size - 1 if kind.elastic else size
    cost = Cost()
    new_network()
    with contextlib.ExitStack() as stack:
        coordinator = stack.enter_context(start_coordinator(build, kind, fewest, size))
        members = stack.enter_context(start_members(build, kind, fewest, size))

        def step(action):
            return take_step(coordinator, members, action)

        _, _, cost.admit_cpu_ms = step("g")
        time.sleep(SURVIVORS_CALL_SECS if kind.elastic else 0)
        cost.ranks_ms, cost.start_ms, _ = step("j")
        cost.new_ranks_ms, cost.restart_ms, cost.restart_cpu_ms = map(
            statistics.median, zip(*(step("r") for _ in range(RESTARTS))))
        cost.idle_percent, = percent_of_a_core(IDLE_SECS, [coordinator.pid])
        cost.peak_mib = peak_mib(coordinator.pid)
        if kind.daemon:
            members.stdin.write(b"b")
            coordinator.kill()
            coordinator.wait()
            coordinator = stack.enter_context(start_coordinator(build, kind, fewest, size))
            next_line(members)
            cost.rebuild_cpu_ms = 1000 * cpu_secs(coordinator.pid)
        coordinator.stdin.close()
        step("f")
    return cost


def print_targets(costs):
    print_heading(f"{LARGEST:,} members", *(kind.name for kind in KINDS), "Target")
    for title, field, unit, limit in [
            ("From the last join until all have ranks", "ranks_ms", "ms", 1000),
            ("The same, until all are told to start", "start_ms", "ms", None),
            ("From a failure until all have ranks again", "new_ranks_ms", "ms", 1000),
            ("The same, until all are told to start", "restart_ms", "ms", None),
            ("The coordinator's peak memory", "peak_mib", "MiB", 64)]:
        values = [getattr(costs[kind, LARGEST], field) for kind in KINDS]
        print_row(title, *(f"{value:,.0f} {unit}" for value in values),
                  format_target(f"under {limit:,} {unit}", max(values) < limit) if limit else "")


def main():
    build, costs = Path(sys.argv[1]).resolve(), {}
    print_heading("Run", "Members", "Admitting all, CPU", "Start", "Restart", "Restart, CPU",
                  "Idle, of a core", "Peak memory", "Rebuilding, CPU")
    with isolated():
        for kind in KINDS:
            for size in SIZES:
                cost = costs[kind, size] = measure(build, kind, size)
                print_row(kind.name, f"{size:,}", *(f"{ms:,.0f} ms" for ms in (
                    cost.admit_cpu_ms, cost.start_ms, cost.restart_ms, cost.restart_cpu_ms)),
                    f"{cost.idle_percent:.2f}%", f"{cost.peak_mib:.1f} MiB",
                    f"{cost.rebuild_cpu_ms:,.0f} ms" if kind.daemon else "")
        print_losses(build)
    print_targets(costs)
    Path(sys.argv[2]).write_text(plot.draw(SIZES, "members", {
        title: {kind.name: [getattr(costs[kind, size], field) for size in SIZES]
                for kind in KINDS}
        for title, field in [("Start, ms", "start_ms"), ("Restart, ms", "restart_ms"),
                             ("Idle, % of a core", "idle_percent"),
                             ("Peak memory, MiB", "peak_mib")]}))


if __name__ == "__main__":
    main()
