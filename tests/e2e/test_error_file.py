"""The launcher's own TORCHELASTIC_ERROR_FILE tells only of the failure that ended the run."""

import pytest

from harness.attempts import next_attempt
from harness.isolation import HOSTNAME
from harness.nodes import all_exit
from harness.ports import free_port
from harness.workers import order_all

# A worker that is stopped writes an error file too, as one does that loses a peer.
WORKER = """
import json, os, signal, puppet

def blame(message):
    with open(os.environ["TORCHELASTIC_ERROR_FILE"], "w") as file:
        json.dump({"message": {"message": message}}, file)
    os._exit(3)

puppet.blame = blame
signal.signal(signal.SIGTERM, lambda *_: blame("victim"))
puppet.main()
"""


def start_and_restart(box, paths):
    """Starts a launcher for each path. Returns them, and the second attempt's workers."""
    box.write("w.py", WORKER)
    flags = f"--nnodes {len(paths)} --master-port {free_port()} --max-restarts 1"
    launchers = [box.start(f"rankrun {flags} --node-rank {node} w.py",
                           env={"TORCHELASTIC_ERROR_FILE": path})
                 for node, path in enumerate(paths)]
    first = next_attempt(box, [HOSTNAME] * len(paths))
    first[0].order("blame:first")
    return launchers, next_attempt(box, [HOSTNAME] * len(paths), after=first)


def error_files(box):
    return {path.name: box.json(path.name)["message"] for path in box.dir.glob("*.error")}


@pytest.mark.parametrize("paths", [["a.error"], ["a.error", "b.error"]], ids=len)
@pytest.mark.parametrize("code", [0, 5], ids=["success", "failure without a file"])
def test_a_failure_that_was_overcome_leaves_no_file(box, paths, code):
    launchers, workers = start_and_restart(box, paths)
    order_all(workers[:1] if code else workers, f"exit:{code}")
    all_exit(launchers, code)
    assert error_files(box) == {}


@pytest.mark.parametrize("paths", [["a.error", "b.error"], ["b.error"] * 2], ids=["own", "shared"])
def test_only_the_final_cause_is_written(box, paths):
    launchers, workers = start_and_restart(box, paths)
    workers[1].order("blame:second")
    all_exit(launchers, 3)
    assert error_files(box) == {"b.error": {"message": "second", "errorCode": 3}}


def test_a_success_removes_the_file_of_an_earlier_run(box):
    box.write("a.error", '{"message": "before the requeue"}')
    box.run("rankrun record.py", env={"TORCHELASTIC_ERROR_FILE": "a.error"})
    assert error_files(box) == {}


def test_a_file_that_holds_something_else_is_not_removed(box):
    log = box.write("job.log", "notes\n")
    box.run("rankrun record.py", env={"TORCHELASTIC_ERROR_FILE": "job.log"})
    assert log.read_text() == "notes\n"
