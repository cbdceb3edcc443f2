"""--hang-warn and --hang-timeout watch each shard by itself."""

import os
import signal

from harness.shards import Gate, assert_complete, command, results, started, starts
from harness.waiting import let_time_pass

RUN = "rankrun --shard-dir out"


def test_a_hung_shard_is_stopped_and_tried_again(box):
    script = command(box, """trap 'exit 0' TERM
        if ((shard == 0)) || { ((shard == 1)) && first; }; then sleep 600; fi""")
    launcher = box.run(f"{RUN} --shards 3 --nproc-per-node 2 --max-restarts 1 --hang-timeout 2 "
                       + script, code=124)
    launcher.says(r"1 of 3 shards failed: 0\n.*shard 0 .*no progress for 2s.*--hang-timeout")
    assert (started(box), results(box)) == ([0, 0, 1, 1, 2], [1, 2])
    box.assert_no_process_left()


def test_a_shard_that_computes_writes_or_says_so_has_not_hung(box):
    script = command(box, """
        while ((SECONDS < 5)); do case $shard in
            0) ;;
            1) head -c 300000 /dev/zero >/dev/null; sleep 0.4;;
            2) rankctl progress; sleep 0.4;;
        esac; done""")
    box.run(f"{RUN} --shards 3 --nproc-per-node 3 --hang-timeout 2 {script}")
    assert_complete(box, 3)


def test_a_warning_comes_once_and_ends_nothing(box):
    gate = Gate(box)
    box.write("list", "slow.csv\n")
    launcher = box.start(f"{RUN} --shards list --hang-warn 400ms " + command(box, "pass gate"))
    launcher.says(r"warning: shard 0 \(slow.csv\) .*no progress for 400ms")
    let_time_pass(0.5)
    gate.open()
    assert launcher.exits(0).err.count("no progress") == 1


def test_time_in_suspension_does_not_count(box):
    gate = Gate(box)
    launcher = box.start(f"{RUN} --shards 1 --hang-timeout 3 " + command(box, "pass gate"))
    group = os.getpgid(starts(box, 1)[0].pid)
    os.killpg(group, signal.SIGSTOP)
    let_time_pass(3.5)
    os.killpg(group, signal.SIGCONT)
    let_time_pass(0.1)
    gate.open()
    launcher.exits(0)


def test_a_loop_that_outlives_the_stop_publishes_nothing(box):
    box.write("loop.py", """if True:
        import pathlib, signal, subprocess, rankrun
        signal.signal(signal.SIGTERM, lambda *_: None)
        for shard in rankrun.shards():
            pathlib.Path(shard.out).write_text("half")
            subprocess.run(["sleep", "600"])""")
    box.run(f"{RUN} --shards 1 --hang-timeout 1 loop.py", code=124)
    assert results(box) == []


def test_a_loop_that_waits_for_the_end_of_the_queue_has_not_hung(box):
    box.write("loop.py", """if True:
        import time, rankrun
        for shard in rankrun.shards():
            for _ in range(0 if shard else 20):
                rankrun.progress()
                time.sleep(0.2)
        print("after the loop\\n", end="")""")
    launcher = box.run("rankrun --shards 2 --nproc-per-node 2 --hang-timeout 2 loop.py")
    assert launcher.out == "after the loop\n" * 2


def test_stragglers_says_that_it_does_nothing(box):
    box.run("rankrun --shards 1 --stragglers report --no-python true").says("--stragglers has no")
