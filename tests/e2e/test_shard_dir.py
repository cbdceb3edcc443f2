"""--shard-dir holds whole results only, and lets a second run do the rest."""

import contextlib
import os
import random
import signal

import pytest

from harness.shards import OWN_FILES, assert_complete, command, results, started, starts
from harness.waiting import let_time_pass

RUN = "rankrun --nproc-per-node 3 --shard-dir out"


def test_a_second_run_does_only_what_is_missing(box):
    box.run(f"{RUN} --shards 12 " + command(box, "((shard != 5)) || exit 1"), code=1)
    (box / "out/9").unlink()
    (box / "starts").unlink()
    box.run(f"{RUN} --shards 12 {command(box)}").says("10 of 12 shards")
    box.run(f"{RUN} --shards 12 {command(box)}").says("12 of 12 shards")
    assert started(box) == [5, 9]
    assert_complete(box, 12)


@pytest.mark.parametrize("other", ["a\nc\n", "b\na\n", "a\nb\nc\n", None])
def test_a_different_list_is_refused(box, other):
    box.write("list", "a\nb\n")
    box.run(f"{RUN} --shards list {command(box)}")
    box.write("list", other or "")
    box.run(f"{RUN} --shards {'list' if other else 2} {command(box)}", code=2).says(
        "out belongs to a different list")
    assert started(box) == [0, 1]


def test_numbered_files_of_unknown_origin_do_not_pass_for_results(box):
    box.write("out/1", "something else")
    box.run(f"{RUN} --shards 2 {command(box)}", code=2).says("another --shard-dir")


def test_a_dry_run_makes_no_folder(box):
    box.run(f"{RUN} --shards 2 --dry-run {command(box)}")
    assert not (box / "out").exists()


def test_a_result_may_be_a_folder_written_from_anywhere(box):
    box.write("tree.sh", '#!/bin/sh\ncd /; mkdir -p "$RANKRUN_SHARD_OUT/a"\n'
                         'echo $RANKRUN_SHARD >"$RANKRUN_SHARD_OUT/a/b"\n')
    box.run("rankrun --shards 2 --shard-dir 'new/my out' --no-python ./tree.sh")
    assert [(box / f"new/my out/{shard}/a/b").read_text() for shard in (0, 1)] == ["0\n", "1\n"]


@pytest.mark.parametrize("deed, complaint", [
    ('rm "$out"', "wrote nothing at RANKRUN_SHARD_OUT"),
    ('mv "$out" "$out.npy"', "wrote 0.npy, but nothing at RANKRUN_SHARD_OUT"),
    ('(sleep 600; echo "0 whole" >>"$out") &', "left (shard.sh|bash) running"),
    ('setsid sleep 600 >>"$out" &', "left sleep running"),
    ('rm "$out"; mkfifo "$out"', "neither a file nor a folder"),
    ('ln -sf nowhere "$out"', "link .*: nowhere"),
    ('ln -sf /nowhere "$out"', "link .*: /nowhere"),
    ('mv "$out" "$out.npy"; ln -s 0.npy "$out"', "link .*: 0.npy"),
    ('mv "$out" "$out.npy"; ln -s "$out.npy" "$out"', "link .*: /.*/0.npy"),
    ('ln -sfr starts "$out"', "link .*: ../../../starts"),
    ('rm "$out"; mkdir -p "$out/a"; ln -s "$out/a" "$out/latest"', "OUT/latest is a link"),
    ('rm "$out"; mkdir -p "$out/a"; ln -sr starts "$out/a/b"', "OUT/a/b is a link"),
], ids=["nothing", "suffix", "writer", "daemon", "pipe", "dangling", "dangling absolute",
        "link to stray", "absolute link to stray", "climbing link",
        "absolute inner link", "climbing inner link"])
def test_what_is_no_whole_result_fails_its_shard(box, deed, complaint):
    script = command(box, f"{deed}\nexit 0")
    box.run(f"{RUN} --shards 1 {script}", code=1).says(f"shard 0 .*{complaint}")
    assert set(os.listdir(box / "out")) == OWN_FILES
    box.assert_no_process_left()


def test_links_that_survive_the_move_are_kept(box):
    box.write("data", "text")
    box.write("links.sh", """#!/bin/sh
        out=$RANKRUN_SHARD_OUT
        case $RANKRUN_SHARD in
        0) ln -s "$PWD/data" "$out";;
        1) ln -s ../data "$out";;
        2) mkdir -p "$out/a"; ln -s "$PWD/data" "$out/b"; ln -s ../b "$out/a/c"
           ln -s nowhere "$out/from-an-archive";;
        esac""")
    box.run(f"{RUN} --shards 3 --no-python ./links.sh")
    assert [(box / "out" / name).read_text() for name in ("0", "1", "2/a/c")] == ["text"] * 3


@pytest.mark.parametrize("seed", range(4))
def test_sigkill_at_any_moment_leaves_whole_results_and_a_later_run_finishes(box, seed):
    rng = random.Random(seed)
    run = f"rankrun --nproc-per-node 3 --shard-dir out --shards 150 --speculate {command(box)}"
    kept = {}

    def note_results():
        for shard in results(box) if (box / "out").exists() else []:
            inode = (box / f"out/{shard}").stat().st_ino
            assert kept.setdefault(shard, inode) == inode

    for turn, victims in enumerate(["launcher", "all", "one"] * 2):
        before = len(starts(box))
        launcher = box.start(run)
        # The first kill falls in the start-up, and the others among the shards.
        if turn > 0:
            launcher.wait_for(lambda: len(starts(box)) > before)
        let_time_pass(rng.uniform(0, 0.02))
        pids = [launcher.pid] if victims == "launcher" else sorted(box.survivors())
        rng.shuffle(pids)
        for pid in pids[:1] + [launcher.pid] if victims == "one" else pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        launcher.popen.kill()
        launcher.wait()
        box.close()
        note_results()

    finished = set(kept)
    (box / "starts").unlink()
    box.run(run)
    note_results()
    assert set(started(box)) == set(range(150)) - finished
    assert_complete(box, 150)


def test_under_slurm_a_stop_that_reaches_the_slot_last_keeps_no_half_result(box):
    """The first command stands for one that exits 0 on TERM, and the second for Slurm."""
    box.write("stop.sh", """#!/bin/sh
        case $RANKRUN_SHARD in
        0) echo half >"$RANKRUN_SHARD_OUT";;
        1) setsid sh -c "kill -TERM $PPID; exec sleep 600";;
        esac""")
    box.run("rankrun --standalone --shards 2 --shard-dir out --no-python ./stop.sh", code=143,
            env={"SLURM_JOB_ID": "4711"})
    # A busy machine may have taken longer than the slot waits.
    for status in map(os.stat, (box / "out").glob("0")):
        assert status.st_ctime - status.st_mtime > 0.2
    box.assert_no_process_left()
