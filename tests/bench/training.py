"""Real jobs over gloo, with --preload auto and under torchrun."""

import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import plot
from figures import print_gain, print_row
from harness.frameworks import FRAMEWORKS
from harness.pytorch import NEW_TORCH
from harness.sandbox import SOURCE
from launching import QUIET, WORKERS, median_for_each, run_msecs

BENCH = Path(__file__).resolve().parent
PLOT = SOURCE / "docs/first-step.svg"
ROUNDS = 3
MSECS_BETWEEN_FAILURES = 60_000
# Each job's script and environment, and its targets for the first step and for a recovery.
JOBS = {
    "PyTorch": ("pytorch_job.py", Path(NEW_TORCH), None, 10),
    "Lightning": ("lightning_job.py", FRAMEWORKS / "torch", 4, 15),
    "Transformers": ("transformers_job.py", FRAMEWORKS / "torch", 4, 15),
}


def commands(rankrun, script, environment, failures):
    """Returns the job under rankrun and under that environment's torchrun."""
    env = ["env", f"PATH={environment}/bin:{os.environ['PATH']}"]
    job = ["--standalone", f"--nproc-per-node={WORKERS}", f"--max-restarts={failures}",
           BENCH / script]
    # With one store for all attempts, torchrun's restarts can fail.
    return ([*env, rankrun, "--preload=auto", *job],
            [*env, "TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1", "torchrun", *job])


def run_job(argv, events):
    """Returns the events' times. Under torchrun, gloo may abort a worker that has finished."""
    output = subprocess.run(argv, stdout=subprocess.PIPE, text=True, **QUIET).stdout
    notes = re.findall(r"^(stepped|failed) (\S+)$", output, re.M)
    if [event for event, _ in notes] != events:
        sys.exit(f"{argv} has noted {notes}, and not {events}")
    return [float(when) for _, when in notes]


def step_msecs(argv):
    """Returns the time to the first step, and that from the failure to the next step."""
    start = time.monotonic()
    first, failed, again = run_job(argv, ["stepped", "failed", "stepped"])
    return 1000 * (first - start), 1000 * (again - failed)


def count_opened_files(argv, environment):
    """Counts each open that succeeds, since a shared file system must answer each."""
    run_job(["strace", "--follow-forks", "--seccomp-bpf", "--successful-only",
             "--trace=open,openat", "--output=opened", *argv], ["stepped"])
    return Path("opened").read_bytes().count(b'"%s/' % bytes(environment))


def measure_job(rankrun, name):
    """Prints the job's rows, and returns the two times to the first step."""
    script, environment, first_step_target, recovery_target = JOBS[name]
    runs = [[step_msecs(argv) for argv in commands(rankrun, script, environment, 1)]
            for _ in range(ROUNDS)]
    first_steps, recoveries = ([statistics.median(run[launcher][figure] for run in runs)
                                for launcher in range(2)] for figure in range(2))
    print_gain(f"{name}: to the first step, ms", *first_steps, first_step_target)
    print_gain("  from a failure to the next step, ms", *recoveries, recovery_target)
    useful = [100 * (1 - msecs / MSECS_BETWEEN_FAILURES) for msecs in recoveries]
    print_row("  useful time at a failure a minute, %", useful[0], "torchrun", useful[1])
    print_gain("  files opened in the environment", *(
        count_opened_files(argv, environment)
        for argv in commands(rankrun, script, environment, 0)), 6)
    return first_steps


def short_job_row(rankrun, _):
    both = commands(rankrun, SOURCE / "contrib/examples/train.py", NEW_TORCH, 0)
    print_gain(f"a short DDP job of {WORKERS} workers, ms",
               *median_for_each(run_msecs, both, ROUNDS), 4)


def training_rows(rankrun, _):
    seconds = {name: [msecs / 1000 for msecs in measure_job(rankrun, name)] for name in JOBS}
    PLOT.write_text(plot.draw_bars(f"Seconds to the first step, with {WORKERS} workers",
                                   ["rankrun --preload auto", "torchrun"], seconds))
