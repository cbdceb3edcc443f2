"""What becomes of the workers' output."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness.process import children_of
from harness.waiting import TIMEOUT_SECS

WITH_AND_WITHOUT_LOG_DIR = pytest.mark.parametrize("log_dir", ["", "--log-dir logs"])


def stdout_logs(box):
    return [log.read_text() for log in box.dir.glob("logs/*/attempt_0/0/stdout.log")]


def test_without_flags_workers_hold_the_launchers_descriptors_and_no_others(box):
    launcher = box.start("rankrun --log-dir logs --no-python sh -c 'echo up; read x'",
                         stdin=subprocess.PIPE)
    launcher.prints("up")
    [worker] = [pid for pid, words in box.survivors().items() if words.startswith("sh ")]
    held = {link.name: os.readlink(link) for link in Path(f"/proc/{worker}/fd").iterdir()}
    assert held == {fd: os.readlink(f"/proc/{launcher.pid}/fd/{fd}") for fd in "012"}
    launcher.popen.communicate(b"\n")
    launcher.exits(0)


def test_lines_of_32_ranks_stay_whole_though_written_in_parts(box):
    box.write("talk.sh", """#!/bin/sh
for line in $(seq 200); do printf "rank $RANK "; printf "line $line"; echo; done
""")
    launcher = box.run("rankrun --nproc-per-node 32 --tee 1 --no-python ./talk.sh")
    lines = launcher.out.splitlines()
    assert len(lines) == 32 * 200
    for rank in range(32):
        prefix = f"[default{rank}]:"
        assert [line for line in lines if line.startswith(prefix)] == [
            f"{prefix}rank {rank} line {line}" for line in range(1, 201)]
    assert not list(box.tmp.iterdir())


def test_a_carriage_return_stays_one(box):
    launcher = box.run(r"rankrun --tee 1 --no-python printf '10%%\r20%%\n'")
    assert launcher.out.replace("[default0]:", "") == "10%\r20%\n"


@pytest.mark.parametrize("code", [0, 3])
def test_nothing_is_lost_at_exit(box, code):
    launcher = box.run("rankrun --tee 1 --log-dir logs --no-python "
                       f"sh -c 'seq 100000; printf unfinished; exit {code}'", code)
    expected = [*map(str, range(1, 100001)), "unfinished"]
    assert launcher.out.splitlines() == [f"[default0]:{line}" for line in expected]
    [log] = box.dir.glob("logs/*/attempt_0/0/stdout.log")
    assert log.read_text() == "\n".join(expected)


def test_a_child_that_holds_the_stream_does_not_hold_up_the_launcher(box):
    launcher = box.run("rankrun --tee 3 puppet.py child say:last exit:0")
    assert launcher.out == "[default0]:last\n"


@WITH_AND_WITHOUT_LOG_DIR
def test_what_a_child_prints_after_the_run_reaches_the_console(box, log_dir):
    box.run("mkfifo go")
    launcher = box.run(f"rankrun --tee 3 {log_dir} --no-python "
                       "sh -c '(read x <go; echo uploaded; echo slowly >&2) &'")
    box.run("sh -c 'echo >go'")
    box.assert_no_process_left()
    assert launcher.out == "[default0]:uploaded\n"
    assert launcher.err.endswith("[default0]:slowly\n")
    assert stdout_logs(box) == ["uploaded\n"] * bool(log_dir)
    assert not list(box.tmp.iterdir())


@WITH_AND_WITHOUT_LOG_DIR
def test_a_killed_launcher_loses_no_output(box, log_dir):
    """With their prefixes the lines overfill the console, so some are still on their way."""
    launcher = box.start(f"rankrun --tee 1 {log_dir} --no-python "
                         "sh -c 'seq 12000; printf unfinished; exec python3 puppet.py'",
                         stdout=subprocess.PIPE)
    [worker] = box.workers(1)
    os.killpg(launcher.pid, signal.SIGKILL)
    worker.wait_for_end()
    expected = [*map(str, range(1, 12001)), "unfinished"]
    shown = launcher.popen.communicate(timeout=TIMEOUT_SECS)[0].decode()
    assert shown.splitlines() == [f"[default0]:{line}" for line in expected]
    box.assert_no_process_left()
    assert stdout_logs(box) == ["\n".join(expected)] * bool(log_dir)
    assert not list(box.tmp.iterdir())


def test_the_output_process_is_hidden_from_pkill_and_missed_if_killed(box):
    launcher = box.start("rankrun --tee 1 puppet.py")
    [worker] = box.workers(1)
    commands = {box.survivors()[pid].strip(): pid for pid in children_of(launcher.pid)}
    os.kill(commands["rr-output"], signal.SIGKILL)
    worker.order("exit:0")
    launcher.exits(0).says("warning: rr-output.*killed")


def test_a_line_reaches_a_pipe_while_the_worker_runs(box):
    launcher = box.start("sh -c 'rankrun --tee 1 puppet.py say:early | cat'")
    launcher.prints(r"^\[default0\]:early$")
    assert box.workers(1)[0].is_alive


def test_a_full_pipe_does_not_keep_signals_from_the_workers(box):
    launcher = box.start(f"rankrun --tee 1 puppet.py count:USR1 say:{'x' * 100000}",
                         stdout=subprocess.PIPE)
    worker = box.workers(1)[0]
    launcher.signal(signal.SIGUSR1)
    worker.wait_for_signals("USR1")
    worker.order("exit:0")
    assert launcher.popen.communicate(timeout=TIMEOUT_SECS)[0].count(b"x") == 100000


def test_a_closed_pipe_costs_neither_the_run_nor_its_log(box):
    launcher = box.start("rankrun --tee 1 --log-dir logs puppet.py",
                         stdout=subprocess.PIPE)
    worker = box.workers(1)[0]
    launcher.popen.stdout.close()
    worker.order("say:unheard")
    worker.order("exit:0")
    launcher.exits(0)
    [log] = box.dir.glob("logs/*/attempt_0/0/stdout.log")
    assert log.read_text() == "unheard\n"


def test_redirects_without_a_log_folder_keep_the_files_and_say_where(box):
    launcher = box.run("rankrun --redirects 1 --no-python echo kept")
    assert launcher.out == ""
    folder = Path(launcher.says(rf"{re.escape(str(box.tmp))}/[\w/.-]*\w")[0])
    assert [log.read_text() for log in folder.rglob("stdout.log")] == ["kept\n"]


def test_a_log_folder_that_cannot_be_made_starts_nothing(box):
    launcher = box.start("rankrun --log-dir /proc/logs -r 3 record.py")
    assert launcher.wait() in (2, 125)
    launcher.says("/proc/logs")
    assert not box.workers()


def test_the_console_event_log_has_a_json_line_for_each_change(box):
    launcher = box.start("rankrun --event-log-handler console puppet.py")
    box.workers(1)[0].order("exit:3")
    launcher.exits(3)
    events = [json.loads(line) for line in re.findall(r"^\{.*", launcher.err, re.M)]
    assert "FAILED" in [event["metadata"]["state"] for event in events]


def test_a_stalled_console_cannot_keep_a_signalled_launcher_alive(box):
    unread, console = os.pipe()
    launcher = box.start("rankrun --tee 1 --shutdown-timeout 1 --no-python "
                         "sh -c 'head -c 20000 /dev/zero | tr \\\\0 \\\\n; touch full; sleep 600'",
                         stdout=console)
    box.wait_for_file("full")
    launcher.signal(signal.SIGTERM)
    launcher.exits(143).says("not wait for the last output")
    assert not list(box.tmp.iterdir())
    os.close(console)
    assert box.run("cat", stdin=unread).out == "[default0]:\n" * 20000
    os.close(unread)


def test_a_failure_whose_stderr_is_hidden_names_the_file(box):
    launcher = box.run("rankrun --log-dir L -r 3 --no-python sh -c 'echo bad >&2; exit 3'", code=3)
    assert Path(launcher.says(r"see (\S+)")[1]).read_text() == "bad\n"


@pytest.mark.parametrize("code", [0, 3])
def test_a_hidden_ranks_stderr_is_kept_only_if_it_fails(box, code):
    launcher = box.run("rankrun --nproc-per-node 2 --tee 3 --local-ranks-filter 0 --no-python "
                       f"sh -c 'echo from $RANK >&2; exit $((RANK * {code}))'", code)
    kept = [Path(launcher.says(r"see (\S+)")[1])] if code else []
    assert [path for path in box.tmp.rglob("*") if path.is_file()] == kept
    assert [path.read_text() for path in kept] == ["from 1\n"] * bool(code)


def test_a_filter_that_hides_every_rank_gets_a_warning(box):
    box.run("rankrun --local-ranks-filter 5 record.py").says("warning: --local-ranks-filter")
