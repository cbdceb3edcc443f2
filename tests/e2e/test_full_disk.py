"""A full disk costs files, but never the job or its console."""

import json

import pytest

from harness.attempts import next_attempt
from harness.faults import SmallDisk
from harness.isolation import HOSTNAME

LOGS = "--log-dir disk/logs --tee 1 --redirects 2 --duplicate-stdout-filters said"


@pytest.fixture
def disk(box):
    made = SmallDisk(box / "disk")
    yield made
    made.close()


def test_every_line_reaches_the_console_as_the_disk_fills(box, disk):
    launcher = box.run(f"rankrun {LOGS} --no-python sh -c 'seq 100000; seq 100000 >&2'")
    assert launcher.out.splitlines() == [f"[default0]:{line}" for line in range(1, 100001)]
    assert len([line for line in launcher.messages if "std" in line and "No space" in line]) == 1


def test_a_run_starts_on_a_full_disk(box, disk):
    disk.fill()
    launcher = box.run(f"rankrun {LOGS} puppet.py say:said exit:0")
    assert launcher.out == "[default0]:said\n"
    launcher.says("warning: .*disk/logs.*No space")


def test_a_redirected_stream_without_a_log_folder_goes_to_the_console(box, disk):
    disk.fill()
    launcher = box.run("rankrun --log-dir disk/logs --redirects 1 --no-python echo said")
    assert launcher.out == "[default0]:said\n"


def test_a_run_restarts_on_a_full_disk_and_logs_again_once_there_is_room(box, disk):
    launcher = box.start(f"rankrun {LOGS} --max-restarts 2 puppet.py say:said")
    workers = next_attempt(box, [HOSTNAME])
    disk.fill()
    workers[0].order("exit:1")
    workers = next_attempt(box, [HOSTNAME], after=workers)
    launcher.says("warning: .*attempt_1.*No space")
    disk.make_room()
    workers[0].order("fail:still named")
    next_attempt(box, [HOSTNAME], after=workers)[0].order("exit:0")
    launcher.exits(0).says("ValueError: still named")
    assert launcher.out == "[default0]:said\n" * 3
    [log] = disk.path.glob("logs/*/attempt_2/0/stdout.log")
    assert log.read_text() == "said\n"


def test_the_events_go_on_in_whole_lines_once_there_is_room(box, disk):
    box.write("fail.sh", """#!/bin/sh
case $TORCHELASTIC_RESTART_COUNT in 0 | 30) exec python3 puppet.py; esac
exit 1
""")
    launcher = box.start("rankrun --log-dir disk/logs --max-restarts 30 --restart-backoff off "
                         "--no-python ./fail.sh")
    [first] = box.workers(1)
    box.forget_workers()
    launcher.wait_for(lambda: any(path.stat().st_size for path in disk.path.rglob("*.jsonl")))
    disk.fill()
    first.order("exit:1")
    [last] = box.workers(1)
    launcher.says("events.jsonl: No space")
    disk.make_room()
    last.order("exit:0")
    launcher.exits(0)
    [events] = disk.path.glob("logs/*/events.jsonl")
    assert [json.loads(line) for line in events.read_text().splitlines()][-1]["exit_code"] == 0


@pytest.mark.parametrize("code", [0, 3])
def test_a_report_and_an_error_file_that_do_not_fit_leave_the_exit_code_alone(box, disk, code):
    box.write("disk/report.json", "of the last run")
    disk.fill()
    launcher = box.run(["rankrun", "--report=disk/report.json", "--no-python", "sh", "-c",
                        f"""echo '{{"message": "bad"}}' >$TORCHELASTIC_ERROR_FILE; exit {code}"""],
                       code, env={"TORCHELASTIC_ERROR_FILE": "disk/error.json"})
    launcher.says("report.json: No space", *["error.json: No space"] * bool(code))
    assert (disk.path / "report.json").read_text() == "of the last run"
