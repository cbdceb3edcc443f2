"""--shards on one node: the list, retries, speculation, signals and the bar."""

import os
import signal

import pytest

from harness.process import process_state
from harness.shards import Gate, assert_complete, command, results, started, starts
from harness.terminal import CTRL_C, CTRL_Z
from harness.waiting import let_time_pass, wait_until

ITEMS = ["plain", " two  words ", "it's \"quoted\"", "$HOME $(id) `id` ${local_rank} $$",
         "back\\slash\t*", "-n", "# no comment", "grüße", "plain"]
CLEAN = "".join(f"{item}\n" for item in ITEMS).encode()
COPY_ITEM = '#!/bin/sh\nprintf %s "$RANKRUN_SHARD_ITEM" >"$RANKRUN_SHARD_OUT"\n'


def test_each_shard_runs_once_with_its_slots_ranks(box):
    script = command(box, 'echo "$RANKRUN_SHARD_ITEM $RANK $LOCAL_RANK ${RANKRUN_SHARD_OUT-no}"')
    launcher = box.run(f"rankrun --nproc-per-node 3 --shards 30 --report r.json {script}")
    assert started(box) == list(range(30))
    assert sorted(launcher.out.splitlines()) == sorted(
        f"{start.shard} {start.rank} {start.rank} no" for start in starts(box))
    assert len(launcher.messages) == 1
    assert box.json("r.json").items() >= {"exit_code": 0, "cause": None}.items()


def test_free_slots_take_the_work_of_a_busy_one(box):
    gate = Gate(box)
    launcher = box.start("rankrun --nproc-per-node 2 --shards 20 "
                         + command(box, "((shard)) || pass gate"))
    ranks = {start.shard: start.rank for start in starts(box, 20)}
    assert list(ranks.values()).count(ranks[0]) == 1
    gate.open()
    launcher.exits(0)


@pytest.mark.parametrize("saved", [
    CLEAN, CLEAN.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + CLEAN, CLEAN[:-1],
    b"\n" + CLEAN.replace(b"\n", b"\n\n \t\r\n"),
], ids=["clean", "CRLF", "byte-order mark", "no last newline", "blank lines"])
def test_items_arrive_unchanged_however_the_list_was_saved(box, saved):
    box.write("item.sh", COPY_ITEM)
    run = "rankrun --shards list --shard-dir out --no-python"
    (box / "list").write_bytes(saved)
    box.run(f"{run} ./item.sh")
    assert [path.read_text() for path in sorted((box / "out").glob("[0-9]*"))] == ITEMS
    (box / "list").write_bytes(CLEAN)
    box.run(f"{run} ./item.sh").says("9 of 9 shards")


def test_a_shell_script_keeps_its_process_id(box):
    script = 'echo "tmp.$$ $$$$ $$RANKRUN_SHARD ${local_rank}"'
    launcher = box.run(["rankrun", "--shards", "1", "--no-python", "sh", "-c", script])
    name, pid, shard, local_rank = launcher.out.split()
    assert (name, shard, local_rank) == (f"tmp.{int(pid)}", "0", "0")


def test_white_space_around_an_item_gets_one_warning(box):
    box.write("list", "a b\r\n\r\nc \r\n\td\r\ne\xa0\r\n")
    launcher = box.run("rankrun --nproc-per-node 2 --shards list --no-python true")
    launcher.says(r"warning: list:3: .*white space.*\(3 such items")
    assert launcher.err.count("white space") == 1


@pytest.mark.parametrize("flags, content, complaint", [
    ("--shards 0", None, "from 1 to"),
    ("--shards 10000001", None, "10000000"),
    ("--shards missing.txt", None, "missing.txt: No such file"),
    ("--shards -", None, r"\(standard input\) has no items"),
    ("--shards list", b"\r\n\n", "no items"),
    ("--shards list", "a\nb\n".encode("utf-16"), "UTF-16"),
    ("--shards list", b"a\n\n" + b"x" * 40000, "list:3: .*32768"),
    ("--shard-dir out", None, "needs --shards"),
    ("--shards 1 --shard-dir list", b"", "--shard-dir list: Not a directory"),
    ("--shards 1 --allow-new-command", None, "needs --shard-dir"),
    ("--speculate", None, "needs --shards and --shard-dir"),
    ("--shards 1 --pmi", None, "--pmi"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_input_starts_nothing(box, flags, content, complaint):
    if content is not None:
        (box / "list").write_bytes(content)
    box.run(f"rankrun {flags} {command(box)}", code=2).says(complaint)
    assert not starts(box)


def test_commands_cannot_be_preloaded(box):
    box.run("rankrun --shards 1 --preload json record.py", code=2).says("--preload")


def test_a_long_list_of_failures_is_cut_short(box):
    script = "exit $((RANKRUN_SHARD % 2 * 7))"
    launcher = box.run(f"rankrun --shards 1000 --no-python sh -c '{script}'", code=7)
    launcher.says(r"500 of 1000 shards failed: 1, 3, 5, .*, \.\.\.")


def test_a_failed_shard_is_retried_and_then_listed(box):
    box.write("list", "".join(f"item{shard}\n" for shard in range(9)))
    script = command(box, "case $shard:$TORCHELASTIC_RESTART_COUNT in\n"
                          "1:[01]) exit 9;; [45]:*) exit 3;; 7:*) kill -KILL $$;; esac")
    launcher = box.run("rankrun --max-restarts 2 --shards list --shard-dir out "
                       f"--report r.json {script}", code=3)
    assert started(box) == sorted([*range(9), *[1, 4, 5, 7] * 2])
    assert results(box) == [0, 1, 2, 3, 6, 8]
    launcher.says(r"3 of 9 shards failed: 4-5, 7\n.*shard 4 \(item4\).*exit 3\n.*\n"
                  r".*shard 7 \(item7\).*SIGKILL\n\Z")
    report = box.json("r.json")
    assert (report["exit_code"], report["restarts"], report["cause"]["kind"]) == (3, 0, "exit")
    assert report["cause"]["message"].endswith("4-5, 7")


def test_an_exception_is_reported_for_its_own_shard_only(box):
    box.write("fail.py", "raise ValueError('no such row')")
    script = command(box, "((shard)) && exit 4; exec python3 fail.py")
    box.run(f"rankrun --shards 2 {script}", code=1).says(
        r"  shard 0 .*: exit 1: ValueError: no such row\n.*shard 1 .*: exit 4$")


def test_a_command_that_cannot_be_run_ends_the_run_at_once(box):
    launcher = box.run("rankrun --nproc-per-node 2 --shards 100000 --no-python nothing", code=127)
    launcher.says("cannot run nothing")
    assert len(launcher.messages) < 6


@pytest.mark.parametrize("script, code, complaint", [
    ("missing.py", 2, "cannot run missing.py: not found$"),
    ("bash job.sh", 2, "cannot run bash: not found.*--no-python"),
    ("-m missing", 1, "python -m found no module"),
    ("typo.py", 1, "SyntaxError"),
    ("job.sh", 1, "job.sh is not a Python script; give --no-python"),
    ("/bin/true", 1, "/bin/true is not a Python script; give --no-python"),
])
@pytest.mark.parametrize("flags", ["--shards 100000 --max-restarts 2", ""])
def test_a_script_that_python_cannot_run_ends_the_run_at_once(box, flags, script, code, complaint):
    box.write("typo.py", "print(")
    box.write("job.sh", "#!/bin/sh\necho one two\n")
    launcher = box.run(f"rankrun --nproc-per-node 2 {flags} {script}", code=code)
    launcher.says(f"^rankrun: .*{complaint}")
    assert len(launcher.messages) < 6


@pytest.mark.parametrize("fault, code", [
    ("raise SystemExit(2)", 2), ("eval('(')", 1), ("import missing", 1)])
def test_a_failure_that_only_resembles_a_broken_script_costs_only_its_shard(box, fault, code):
    box.write("job.py", f"import os\nif os.environ['RANKRUN_SHARD'] == '0': {fault}")
    box.run("rankrun --shards 2 job.py", code=code).says("1 of 2 shards failed: 0")


def test_the_list_may_come_on_standard_input(box):
    launcher = box.run(["sh", "-c", r"printf 'a\r\nb c' | "
                        "rankrun --shards - --no-python printenv RANKRUN_SHARD_ITEM"])
    assert launcher.out == "a\nb c\n"


def test_a_terminal_is_not_waited_on_for_the_list(terminal):
    terminal.enter("rankrun --shards - --no-python true")
    terminal.shows("pipe the list in")
    assert terminal.exit_code() == 2


def test_what_a_command_leaves_running_may_finish_the_result(box):
    script = command(box, """
        (while kill -0 $$ 2>/dev/null; do sleep 0.01; done; echo "0 whole" >>"$out") &
        exit""")
    box.run(f"rankrun --shards 1 --shard-dir out {script}")
    assert_complete(box, 1)


def test_a_daemon_that_a_command_has_started_is_only_stopped(box):
    box.run("rankrun --shards 1 --shard-dir out " + command(box, "setsid sleep 600 &"))
    assert_complete(box, 1)


def test_without_a_folder_what_a_command_leaves_running_is_stopped_with_a_warning(box):
    launcher = box.run("rankrun --shards 2 " + command(box, "sleep 600 &"))
    launcher.says("warning: shard 0 .*left sleep running")
    assert launcher.err.count("warning") == 1
    box.assert_no_process_left()


def test_a_script_may_clean_up_with_kill_0(box):
    box.run("rankrun --shards 3 " + command(box, "trap '' TERM; kill 0"))
    assert started(box) == [0, 1, 2]


@pytest.mark.parametrize("stall", ["sleep 600", "trap '' TERM; setsid sleep 600 & sleep 600"])
def test_a_slow_shard_is_started_again_and_the_loser_is_stopped(box, stall):
    script = command(box, f"if ((shard == 2)) && first; then {stall}; fi")
    launcher = box.run(
        f"rankrun --nproc-per-node 2 --shards 8 --shard-dir out --speculate {script}")
    launcher.says("another copy of shard 2 ")
    assert len({start.rank for start in starts(box) if start.shard == 2}) == 2
    assert_complete(box, 8)


def test_each_copy_has_a_scratch_folder_of_its_own(box):
    script = command(box, """
        echo "$shard whole" >>"$RANKRUN_SHARD_SCRATCH/part"
        if ((shard == 2)) && first; then sleep 600; fi
        cat "$RANKRUN_SHARD_SCRATCH/part" >>"$out"
        exit""")
    box.run(f"rankrun --nproc-per-node 2 --shards 4 --shard-dir out --speculate {script}")
    assert started(box).count(2) == 2
    assert_complete(box, 4)


def test_nothing_is_copied_by_default(box):
    gate = Gate(box)
    launcher = box.start("rankrun --nproc-per-node 2 --shards 3 --shard-dir out "
                         + command(box, "((shard)) || pass gate"))
    wait_until(lambda: (box / "out/2").exists(), "the other shards")
    # With --speculate, a copy would be due after half a second.
    let_time_pass(1.5)
    gate.open()
    launcher.exits(0)
    assert started(box) == [0, 1, 2]


@pytest.mark.parametrize("flags, variables, keys, is_on", [
    ("", {}, "no_speculate: false", False),
    ("", {}, "speculate: true", True),
    ("", {"PET_NO_SPECULATE": "1"}, "speculate: true", False),
    ("", {"PET_SPECULATE": "1"}, "no_speculate: true", True),
    ("--no-speculate", {"PET_SPECULATE": "1"}, "quiet: false", False),
    ("--speculate", {"PET_NO_SPECULATE": "1"}, "quiet: false", True),
    ("--no-speculate --speculate", {}, "quiet: false", False),
])
def test_speculate_and_its_opposite_follow_the_precedence_of_their_sources(
        box, flags, variables, keys, is_on):
    """Without --shard-dir, the run is refused exactly if speculation is on."""
    box.write("job.yaml", f"launch:\n  {keys}\n")
    launcher = box.run(f"rankrun --config job.yaml --shards 1 {flags} --no-python true",
                       env=variables, code=2 if is_on else 0)
    assert ("needs --shards and --shard-dir" in launcher.err) == is_on
    assert ("--speculate has no effect" in launcher.err) == (len(flags.split()) == 2)


def test_speculate_says_that_one_slot_is_too_few(box):
    box.run(f"rankrun --shards 1 --shard-dir out --speculate {command(box)}").says(
        "--speculate has no effect with one worker")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("trap", ["", "trap 'exit 0' INT TERM"], ids=["dies", "exits 0"])
def test_a_stop_signal_keeps_no_unfinished_result_and_is_no_success(box, number, trap):
    script = command(box, f"{trap}\nif ((shard >= 3)); then sleep 600; fi")
    launcher = box.start("rankrun --nproc-per-node 2 --shards 9 --shard-dir out "
                         f"--max-restarts 3 --shutdown-timeout 600 {script}")
    wait_until(lambda: sum("sleep" in words for words in box.survivors().values()) == 2, "sleep")
    launcher.signal(number)
    launcher.exits(128 + number).says("stopping with 3 of 9")
    assert results(box) == [0, 1, 2]
    assert started(box) == [0, 1, 2, 3, 4]
    assert not list((box / "out").glob(".*/*"))
    box.assert_no_process_left()


def test_other_signals_reach_the_command(box):
    script = command(box, "trap 'exit 0' USR1; touch ready; sleep 600 & wait; exit 1")
    launcher = box.start(f"rankrun --shards 1 {script}")
    box.wait_for_file("ready")
    launcher.signal(signal.SIGUSR1)
    launcher.exits(0)


def test_a_killed_slot_fails_the_run(box):
    launcher = box.start("rankrun --nproc-per-node 2 --shards 4 --max-restarts 2 "
                         + command(box, "echo $PPID >slot$shard; mv slot$shard slot; sleep 600"))
    os.kill(int(box.wait_for_file("slot").read_text()), signal.SIGKILL)
    launcher.exits(137)
    box.assert_no_process_left()


def test_a_terminal_shows_a_bar_and_can_pause_and_stop_the_run(box, terminal):
    gate = Gate(box)
    script = command(box, "((shard)) || pass gate; ((shard < 2)) || exec sleep 600")
    terminal.enter(f"rankrun --shards 4 {script}")
    terminal.shows(r"\[\.+\] 0/4 shards")
    gate.open()
    terminal.shows(r"\[#{10}\.{10}\] 2/4 shards, [\d.]+/(s|min), \d+s left")
    pid = starts(box, 3)[2].pid
    terminal.press(CTRL_Z)
    wait_until(lambda: process_state(pid) == "T", "the command to pause")
    assert terminal.exit_code() == 128 + signal.SIGTSTP
    terminal.enter("fg")
    wait_until(lambda: process_state(pid) != "T", "the command to go on")
    terminal.press(CTRL_C)
    assert terminal.exit_code() == 128 + signal.SIGINT
