"""What --verbose logs of the run's phases and of each attempt's stages."""

import os
import re
import signal

FAILS_ONCE = """--max-restarts 1 --no-python sh -c 'exit $((1 - TORCHELASTIC_RESTART_COUNT))'"""
STAGES = ["new", "opening", "ready", "starting", "running", "draining", "closing"]


def moves(launcher, subject):
    """Return the (from, to, reason) of each logged move, in order."""
    return re.findall(rf"{subject} goes from (\w+) to (\w+): (.+)", launcher.err)


def path(launcher, subject):
    """Return the states that the subject went through, which must form a chain."""
    logged = moves(launcher, subject)
    states = [logged[0][0]] + [to for _, to, _ in logged]
    assert [start for start, _, _ in logged] == states[:-1]
    return states


def test_verbose_logs_each_phase_of_a_run_that_restarts(box):
    launcher = box.run(f"rankrun --verbose {FAILS_ONCE}")
    assert path(launcher, r"run \S+") == [
        "joining", "starting", "running", "stopping", "starting", "running", "over"]
    reasons = {to: reason for _, to, reason in moves(launcher, r"run \S+")}
    assert re.search("rank 0 .*exit 1", reasons["stopping"])
    assert reasons["over"] == "every worker has exited 0"


def test_verbose_logs_each_stage_of_both_attempts(box):
    launcher = box.run(f"rankrun --verbose {FAILS_ONCE}")
    assert path(launcher, r"attempt 0 on \S+") == STAGES
    assert path(launcher, r"attempt 1 on \S+") == STAGES


def test_nothing_is_traced_without_verbose(box):
    launcher = box.run(f"rankrun {FAILS_ONCE}")
    assert "restart 1 of 1" in launcher.err
    assert "goes from" not in launcher.err + launcher.out


def test_a_stop_while_the_workers_are_being_started_starts_none(box):
    os.mkfifo(box / "never", 0o644)
    box.write("slow.py", "open('never')\n")
    box.write("train.py", "open('started', 'w')\n")
    launcher = box.start("rankrun --verbose --preload slow train.py")
    launcher.says("from ready to starting")
    launcher.signal(signal.SIGTERM)
    launcher.exits(128 + signal.SIGTERM)
    assert path(launcher, r"attempt 0 on \S+") == [stage for stage in STAGES if stage != "running"]
    assert "to draining: a stop came before the workers had started" in launcher.err
    assert not (box / "started").exists()
