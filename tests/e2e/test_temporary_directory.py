"""A temporary directory that cannot be used never costs the job."""

import os
import shutil

import pytest

from harness.attempts import next_attempt
from harness.faults import SmallDisk
from harness.isolation import HOSTNAME, require_root
from harness.preload import assert_no_warning, preload, was_forked

WARM_OR_NOT = pytest.mark.parametrize("warm", [False, True], ids=["fresh", "warm"])
USES_THE_MODULE = "import puppet, rankrun\nrankrun.barrier()\npuppet.main()\n"


@pytest.fixture
def disk(box):
    made = SmallDisk(box / "disk")
    yield made
    made.close()


def with_read_only(box, *places):
    """Returns a command prefix that makes the folders read-only, except for the sandbox."""
    require_root("mounts")
    script = f"mount --bind {box.dir} {box.dir}\n" + "".join(
        f"mount --rbind {place} {place}; mount -o remount,bind,ro {place}\n" for place in places)
    return ["unshare", "--mount", "sh", "-ec", f'{script}exec "$@"', "sh"]


def start(box, warm, flags="", **options):
    box.write("s.py", USES_THE_MODULE)
    return box.start(f"rankrun --max-restarts 1 {flags} {preload(box) * warm} s.py", **options)


def assert_a_restart_has_the_probe(box, launcher, first, warm):
    first[0].order("exit:1")
    [second] = next_attempt(box, [HOSTNAME], first)
    assert was_forked(second) == warm
    second.order("fail:named")
    launcher.exits(1).says(r"puppet\.py:\d+: ValueError: named")
    assert_no_warning(launcher)


@WARM_OR_NOT
@pytest.mark.parametrize("fault", ["missing", "read-only", "full", "nearly full", "colon"])
def test_another_folder_is_found(box, disk, fault, warm):
    place = {"missing": box / "absent", "colon": box / "a:b"}.get(fault, disk.path)
    box.write("a:b/file", "")
    if "full" in fault:
        disk.fill()
    if fault == "nearly full":
        for number in range(4):
            (disk.path / f"ballast{number}").unlink()
    # The health checks would warn of a full folder, and rightly so.
    launcher = start(box, warm, "--health off", env={"TMPDIR": str(place)},
                     under=with_read_only(box, place) if fault == "read-only" else ())
    assert_a_restart_has_the_probe(box, launcher, next_attempt(box, [HOSTNAME]), warm)
    assert not list(place.glob("rankrun*"))


@WARM_OR_NOT
def test_a_cleaner_may_empty_it_under_a_running_job(box, warm):
    launcher = start(box, warm)
    first = next_attempt(box, [HOSTNAME])
    [folder] = box.tmp.iterdir()
    shutil.rmtree(folder)
    assert_a_restart_has_the_probe(box, launcher, first, warm)


def test_memory_is_the_last_resort_and_takes_no_logs(box):
    launcher = start(box, False, "--tee 3", env={"TMPDIR": ""},
                     under=with_read_only(box, "/tmp", "/var/tmp"))
    [worker] = box.workers(1)
    worker.order("say:shown")
    launcher.prints("shown")
    opened = [os.path.realpath(entry) for pid in (launcher.pid, worker.pid)
              for entry in os.scandir(f"/proc/{pid}/fd")]
    assert [os.path.basename(path) for path in opened
            if path.startswith("/dev/shm/rankrun")] == ["worker0.crash"]
    worker.order("exit:0")
    launcher.exits(0)


@pytest.mark.parametrize("flags", ["--tee 1", "--tee 1 --redirects 2", "--tee 1 --preload json"])
def test_a_job_runs_with_no_temporary_directory_at_all(box, flags):
    launcher = box.run(f"rankrun {flags} puppet.py say:shown exit:0", env={"TMPDIR": ""},
                       under=with_read_only(box, "/tmp", "/var/tmp", "/dev/shm"))
    launcher.says("warning: .*temporary directory: Read-only.*TMPDIR")
    assert launcher.out == "[default0]:shown\n"


def test_the_probe_still_gives_stacks_once_it_is_full(box, disk):
    box.write("fill.sh", """#!/bin/sh
for number in $(seq 64); do touch disk/ballast$number; done 2>/dev/null
exec python3 s.py
""")
    box.write("s.py", "import rankrun, time\ndef sleep_long():\n"
                      "    rankrun.progress()\n    time.sleep(900)\nsleep_long()\n")
    box.run("rankrun --hang-timeout 1 --no-python ./fill.sh", 124,
            env={"TMPDIR": str(disk.path)}).says(r"in sleep_long, s\.py")
