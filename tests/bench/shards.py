"""shards.py RANKRUN: measures balance, dispatch and memory of --shards beside GNU parallel."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.isolation import IS_ROOT, isolate_network
from harness.process import descendants_of

SLOTS = 4
ROUNDS = 3
BALANCED_SHARDS, SHARD_SECS, SLOWDOWN = 60, 0.1, 200
DISPATCHED_SHARDS = 2000
QUEUED_SHARDS, TAKEN_SHARDS = 1_000_000, 50_000
ITEM = "/data/corpus/2031/part-{:07d}.parquet\n"


def rankrun(launcher, shards, *arguments):
    return [launcher, "--standalone", "--quiet", f"--nproc-per-node={SLOTS}",
            f"--shards={shards}", *arguments]


def parallel(shards, *arguments):
    return ["parallel", "--will-cite", f"--jobs={SLOTS}", *arguments, "::::", shards]


def write_list(count):
    path = Path(f"list{count}")
    with path.open("w") as file:
        file.writelines(map(ITEM.format, range(count)))
    return str(path)


def secs_of(command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return time.perf_counter() - start


def times_the_ideal(launcher):
    """The ideal is all the work at the sum of the slots' speeds."""
    ideal = BALANCED_SHARDS * SHARD_SECS / (SLOTS - 1 + 1 / SLOWDOWN)
    nap = f"case SLOT in 1) sleep {SHARD_SECS * SLOWDOWN};; *) sleep {SHARD_SECS};; esac"
    script = nap.replace("SLOT", "$RANK") + '; : >"$RANKRUN_SHARD_OUT"'
    ours = statistics.median(
        secs_of(rankrun(launcher, BALANCED_SHARDS, f"--shard-dir=out{turn}", "--speculate",
                        "--no-python", "sh", "-c", script))
        for turn in range(ROUNDS))
    theirs = secs_of(parallel(write_list(BALANCED_SHARDS), nap.replace("SLOT", "{%}") + "; : {}"))
    return ours / ideal, theirs / ideal


def shards_per_second(launcher):
    shards = write_list(DISPATCHED_SHARDS)
    commands = [rankrun(launcher, shards, "--no-python", "/bin/true"),
                parallel(shards, "--ungroup", "/bin/true")]
    rounds = [list(map(secs_of, commands)) for _ in range(ROUNDS)]
    return [DISPATCHED_SHARDS / statistics.median(times) for times in zip(*rounds)]


def mib_of(pid, file, field):
    return int(re.search(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(),
                         re.MULTILINE)[1]) / 1024


def queue_memory(launcher):
    """Works through the head of the queue. Returns the rate, and the memory then."""
    Path("loop.py").write_text(
        "import rankrun\n"
        "for shard in rankrun.shards():\n"
        f"    if shard == {TAKEN_SHARDS}: print()\n")
    command = rankrun(launcher, write_list(QUEUED_SHARDS), "loop.py")
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            if not process.stdout.read(1):
                sys.exit("the run ended too early")
            rate = TAKEN_SHARDS / (time.perf_counter() - start)
            own = [pid for pid in descendants_of(process.pid)
                   if Path(f"/proc/{pid}/comm").read_text().startswith("rr-")]
            return (rate, mib_of(process.pid, "status", "VmHWM"),
                    sum(mib_of(pid, "smaps_rollup", "Pss") for pid in [process.pid, *own]))
        finally:
            process.terminate()


def print_row(title, *cells):
    print(f"{title:<56}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def compare(launcher):
    print_row(f"--shards on {SLOTS} slots", "rankrun", "parallel", "better")
    ours, theirs = times_the_ideal(launcher)
    print_row(f"one slot {SLOWDOWN} times slower, time over the ideal",
              f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x")
    ours, theirs = shards_per_second(launcher)
    print_row("shards of /bin/true per second",
              f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}x")
    rate, peak, total = queue_memory(launcher)
    print_row("a million items, rankrun.shards() per second", f"{rate:,.0f}")
    print_row("a million items, peak RSS of the launcher, MiB", f"{peak:.1f}")
    print_row("a million items, PSS with keeper and slots, MiB", f"{total:.1f}")


def main():
    if not shutil.which("parallel"):
        sys.exit("bench: needs GNU parallel; run contrib/setup.sh")
    launcher = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # Keeps the user's own settings for parallel out of it.
        os.environ["HOME"] = folder
        if IS_ROOT:
            isolate_network()
        compare(launcher)


if __name__ == "__main__":
    main()
