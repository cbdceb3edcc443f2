"""Without --speculate, a shard does not start while it is running elsewhere."""

import os
import re
import signal

from harness.shards import Gate, assert_complete, command, started, starts
from harness.waiting import let_time_pass

RUN = "rankrun --standalone --shard-dir out"
WAITS = r"shard \d .*waits, because it is still running elsewhere"


def test_two_runs_at_once_share_a_folder_and_run_no_shard_twice(box):
    gate = Gate(box)
    run = f"{RUN} --nproc-per-node 3 --shards 20 --node-timeout 2 " + command(box, "pass gate")
    first = box.start(run)
    starts(box, 3)
    second = box.start(run)
    second.says(WAITS)
    # The first run renews its locks, so they outlast the timeout.
    let_time_pass(2)
    gate.open()
    first.exits(0)
    assert second.exits(0).err.count("warning") == 1
    assert started(box) == list(range(20))
    skipped = re.findall(r"(\d+) of 20 shards were skipped", first.err + second.err)
    assert sum(map(int, skipped)) == 20
    assert_complete(box, 20)


def test_a_shard_that_fails_in_one_run_is_taken_by_the_run_that_waits(box):
    gate = Gate(box)
    run = f"{RUN} --shards 1 " + command(box, "if first; then pass gate; exit 3; fi")
    first = box.start(run)
    starts(box, 1)
    second = box.start(run)
    second.says(WAITS)
    gate.open()
    first.exits(3)
    second.exits(0)
    assert_complete(box, 1)


def test_a_new_run_waits_for_the_processes_of_one_that_is_stopping(box):
    """The command ends on TERM, but its child takes its time."""
    gate = Gate(box)
    run = f"{RUN} --shards 1 " + command(
        box, "if first; then (trap '' TERM; touch ready; pass gate; true) & wait; fi")
    old = box.start(run)
    box.wait_for_file("ready")
    old.signal(signal.SIGTERM)
    new = box.start(run)
    new.says(WAITS)
    assert started(box) == [0]
    gate.open()
    old.exits(143)
    new.exits(0)
    assert_complete(box, 1)


def test_a_lock_that_nobody_renews_does_not_hold_up_the_run(box):
    """A suspended slot stands for a crashed node whose locks the server keeps."""
    gate = Gate(box)
    run = f"{RUN} --shards 1 " + command(box, "if first; then pass gate; fi")
    old = box.start(run)
    box.wait_for_file("first0")
    group = os.getpgid(starts(box)[0].pid)
    os.killpg(group, signal.SIGSTOP)
    box.run(run.replace(RUN, f"{RUN} --node-timeout 1")).says("shard 0 .*silent for 1s")
    os.killpg(group, signal.SIGCONT)
    gate.open()
    old.exits(0)
    assert_complete(box, 1)


def test_a_retry_in_another_slot_does_not_wait(box):
    gate = Gate(box)
    script = command(box, "pass gate; ((shard || TORCHELASTIC_RESTART_COUNT == 9)) || exit 1")
    launcher = box.start(f"{RUN} --nproc-per-node 2 --shards 2 --max-restarts 9 {script}")
    starts(box, 2)
    gate.open()
    launcher.exits(0)
    assert len({start.rank for start in starts(box) if start.shard == 0}) == 2
    assert "lock" not in launcher.err and "waits" not in launcher.err


def test_a_folder_without_locks_still_works(box):
    box.write("out/.rankrun-locks", "").chmod(0)
    box.run(f"{RUN} --shards 2 {command(box)}")
    assert_complete(box, 2)
