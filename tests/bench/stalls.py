"""stalls.py RANKRUN [cost | alarms]: the figures of docs/performance.md."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from figures import medians
from harness.pytorch import NEW_TORCH
from harness.sandbox import WORKERS
from harness.stalls import WARM
from fixture import isolated, format_target, new_network, print_heading, print_row

STYLES = ["plain", "batchnorm", "logging", "accumulation", "two_optimizers", "fsdp"]
SLOW_RUNS, HEALTHY_RUNS = 10, 2
HEALTHY = {"Healthy": "", "Rank 0 saves and evaluates": "--chores",
           "All 30% slower": "--slow 0,1,2,3"}
STEP_USECS = 20_000


def printed_number(*argv):
    return float(subprocess.check_output(argv, stderr=subprocess.DEVNULL))


def print_costs(rankrun):
    launch = [rankrun, "--standalone"]
    script = Path(__file__).resolve().with_name("probed_steps.py")
    probed, bare = medians([lambda: printed_number(*launch, script),
                            lambda: printed_number(*launch, "--no-probe", script)], 5)
    share = 100 * (probed - bare) / STEP_USECS
    print_heading("The probe's CPU time", "Measured", "Target")
    print_row("In a step of 20 ms", f"{probed - bare:.0f} us, or {share:.2f}%",
              format_target("under 1%", share < 1))
    for name, *arguments in (("Recording 20 collectives in such a step", "20"),
                             ("A hook that only reads their arguments", "20", "read"),
                             ("Recording in a step without collectives", "0")):
        added = printed_number(*launch, "--nproc-per-node=2", script.with_name("recorded_steps.py"),
                               *arguments)
        print_row(name, f"{added:.0f} us, or {100 * added / STEP_USECS:.2f}%",
                  format_target("under 1%", 100 * added < STEP_USECS))
    start = ["python", "-c", "import time; print(time.process_time() * 1000)"]
    probed, bare = medians([lambda: printed_number(*launch, "--no-python", *start),
                            lambda: printed_number(*start)], 51)
    print_row("At Python's start", f"{probed - bare:.1f} ms",
              format_target("under 10 ms", probed - bare < 10))


def alarms_of(rankrun, ranks, arguments):
    """The ranks named as stragglers, and "hang" for a warning of one."""
    with tempfile.TemporaryDirectory() as folder:
        said = subprocess.run(
            [rankrun, "--standalone", f"--nproc-per-node={ranks}", *WARM.split(),
             "--hang-warn=5", "--report=r.json", WORKERS / "ddp.py", *arguments.split()],
            cwd=folder, check=True, capture_output=True, text=True).stderr
        report = json.loads(Path(folder, "r.json").read_text())
    return [each["rank"] for each in report["stragglers"]] + ["hang"] * said.count("no progress")


def print_alarms(rankrun):
    def run_all(count, arguments):
        """Half of the runs have two ranks, and half have four."""
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(lambda run: alarms_of(rankrun, 2 + run % 2 * 2, arguments),
                                 range(count)))

    print_heading("Script", "Rank 1 is 30% slower: it alone is named",
                  *(f"{title}: alarms" for title in HEALTHY))
    for style in STYLES:
        found = run_all(SLOW_RUNS, f"--style {style} --slow 1").count([1])
        false = [sum(map(bool, run_all(HEALTHY_RUNS, f"--style {style} {arguments}")))
                 for arguments in HEALTHY.values()]
        print_row(style, f"{found} of {SLOW_RUNS}",
                  *(f"{count} of {HEALTHY_RUNS}" for count in false))


def main(rankrun, *parts):
    os.environ["PATH"] = f"{NEW_TORCH}/bin:{os.environ['PATH']}"
    with isolated():
        new_network()
        for part in parts or ["cost", "alarms"]:
            {"cost": print_costs, "alarms": print_alarms}[part](Path(rankrun).resolve())


if __name__ == "__main__":
    main(*sys.argv[1:])
