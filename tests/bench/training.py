"""Real DDP jobs over gloo, with --preload and under torchrun."""

import statistics
import subprocess
import sys
from pathlib import Path

from figures import print_gain, print_row
from harness.sandbox import SOURCE
from launching import QUIET, WORKERS, median_for_each, run_msecs

TRAINER = Path(__file__).resolve().with_name("failing_trainer.py")
ROUNDS = 3
FAILURES = 3
MSECS_BETWEEN_FAILURES = 60_000
USEFUL_TARGET = 98


def commands(rankrun, torchrun, *arguments):
    job = ["--standalone", f"--nproc-per-node={WORKERS}", *arguments]
    return [rankrun, "--preload=torch,torch._dynamo", *job], [torchrun, *job]


def short_job_row(*launchers):
    script = SOURCE / "contrib/examples/train.py"
    times = median_for_each(run_msecs, commands(*launchers, script), ROUNDS)
    print_gain(f"a short DDP job of {WORKERS} workers, ms", *times, 4)


def recovery_msecs(argv):
    """From each failure to the end of the next attempt's first step."""
    words = subprocess.check_output(argv, text=True, **QUIET).split()
    if words[::2] != ["stepped", *["failed", "stepped"] * FAILURES]:
        sys.exit(f"{argv[0]} did not train after each failure: {words}")
    times = [float(word) * 1000 for word in words[1::2]]
    return [stepped - failed for failed, stepped in zip(times[1::2], times[2::2])]


def recovery_row(*launchers):
    ours, theirs = commands(*launchers, f"--max-restarts={FAILURES}", TRAINER)
    # With one store for all attempts, torchrun's restarts can fail.
    gaps = [*map(recovery_msecs, [ours, ["env", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1", *theirs]])]
    print_gain("from a failure to the next step, ms", *map(statistics.median, gaps), 10)
    useful = [100 * (1 - statistics.mean(each) / MSECS_BETWEEN_FAILURES) for each in gaps]
    print_row("useful time at a failure a minute (derived), %", useful[0], "torchrun", useful[1],
              target=f"{USEFUL_TARGET}% or more", met=useful[0] >= USEFUL_TARGET)
