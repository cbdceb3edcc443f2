"""Ten launchers of one elastic run outlast random faults. See tests/README.md."""

import os

import pytest

from harness.chaos.driver import Driver
from harness.chaos.timeline import Timeline

SEED = int(os.environ.get("RANKRUN_CHAOS_SEED", 1))
FAULTS = int(os.environ.get("RANKRUN_CHAOS_FAULTS", 50))


def test_a_run_outlasts_random_faults(box, network, tmp_path):
    box.drop_transcript(box.run("gcc -D_GNU_SOURCE -o chaos_worker chaos_worker.c"))
    timeline = Timeline(tmp_path / "timeline.log")
    print(f"\nRANKRUN_CHAOS_SEED={SEED} RANKRUN_CHAOS_FAULTS={FAULTS}, log in {timeline.path}")
    driver = Driver(box, network, timeline, SEED)
    try:
        driver.run(FAULTS)
    except AssertionError as failure:
        report = [*timeline.history, "", timeline.log("FAILURE", failure), "",
                  f"RANKRUN_CHAOS_SEED={SEED} failed after {sum(driver.counts.values())} faults.",
                  f"What every launcher said is in {timeline.path}"]
    else:
        report = None
        print(f"{FAULTS} faults and {driver.ledger.attempt_count} attempts in "
              f"{timeline.secs:.0f} s: {dict(driver.counts.most_common())}")
    for node in driver.nodes:
        box.drop_transcript(node.launcher.process)
    if report:
        pytest.fail("\n".join(report), pytrace=False)
