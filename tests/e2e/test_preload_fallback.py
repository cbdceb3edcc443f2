"""Whatever is wrong with --preload's interpreter, the job goes on without it."""

import os
import signal

import pytest

from harness.attempts import next_attempt
from harness.isolation import HOSTNAME
from harness.preload import importers, preload, was_forked
from harness.workers import assert_world, order_all

TWO = "rankrun --nproc-per-node 2"
# This fakes a CUDA build on a machine with a GPU, as far as the fork-safety check looks.
TORCH_WITH_CUDA = """\
import sys, types
pid = os.getpid()
sys.modules["torch"] = types.SimpleNamespace(
    cuda=types.SimpleNamespace(_is_in_bad_fork=lambda: os.getpid() != pid))
"""
IN_WORKERS = """\
pid = os.getpid()
os.register_at_fork(after_in_child=lambda: pid == os.getppid() or {})
"""


def assert_started_fresh(box, launcher, reason):
    launcher.says(f"warning: --preload on {HOSTNAME}: .*{reason}.*fresh interpreters")
    assert_world(box.workers(), 2)
    assert not any(map(was_forked, box.workers()))
    box.assert_no_process_left()
    assert not list(box.tmp.iterdir())


@pytest.mark.parametrize("code, reason", [
    ("import threading\nthreading.Thread(target=threading.Event().wait).start()", "threads"),
    (TORCH_WITH_CUDA, "CUDA"),
    ("RANK = os.environ.get('RANK', 0)", "RANK"),
    ("import missing", "library.*No module named 'missing'"),
    ("raise SystemExit(5)", "SystemExit"),
    ("os.abort()", "SIGABRT"),
    ("os.closerange(3, 99)", "preloader"),
    (IN_WORKERS.format("os._exit(1)"), "died"),
    (IN_WORKERS.format("__import__('time').sleep(900)"), "taken over 2s"),
], ids="thread cuda rank missing exit crash closed fork-dies fork-hangs".split())
def test_a_module_that_is_not_fork_safe_means_fresh_interpreters(box, code, reason):
    timeout_flag = "--join-timeout 2" if "taken over" in reason else ""
    launcher = box.run(f"{TWO} {timeout_flag} {preload(box, code)} record.py")
    assert_started_fresh(box, launcher, reason)


def test_an_interpreter_that_skips_the_hook_runs_the_script_only_as_workers(box):
    box.write("isolated", '#!/bin/sh\nexec python3 -I "$@"\n')
    launcher = box.run(f"{TWO} {preload(box)} record.py", env={"PYTHON_EXEC": "./isolated"})
    assert_started_fresh(box, launcher, "sitecustomize")


def test_workers_with_different_scripts_each_run_their_own(box):
    for rank in 0, 1:
        box.write(f"s{rank}.py", f"import record\nrecord.record(child_pid={rank})\n")
    launcher = box.run(f"{TWO} {preload(box)} 's${{local_rank}}.py'")
    assert_started_fresh(box, launcher, "same script")
    assert [worker.child_pid for worker in box.workers()] == [0, 1]


def test_slow_imports_miss_one_attempt_and_serve_the_next(box):
    os.mkfifo(box / "turn", 0o644)
    flag = preload(box, "open('turn').close()")
    launcher = box.start(f"{TWO} --verbose --join-timeout 2 --max-restarts 1 {flag} puppet.py")
    first = box.workers(2)
    launcher.says("imports have taken over 2s")
    open(box / "turn", "w").close()
    launcher.says("preloader is ready")
    first[0].order("exit:1")
    second = next_attempt(box, [HOSTNAME], first, each=2)
    assert [*map(was_forked, first + second)] == [False, False, True, True]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_preloader_disturbs_no_worker_and_no_restart(box, number):
    launcher = box.start(f"{TWO} --join-timeout 3 --max-restarts 1 {preload(box)} puppet.py")
    first = box.workers(2)
    os.kill(*importers(box), number)
    if number == signal.SIGKILL:
        launcher.says("SIGKILL")
    for worker in first:
        worker.order(f"say:rank {worker.rank} lives")
        launcher.prints(f"rank {worker.rank} lives")
    first[1].order("exit:42")
    second = next_attempt(box, [HOSTNAME], first, each=2)
    assert [*map(was_forked, first + second)] == [True, True, False, False]
    order_all(second, "exit:0")
    launcher.exits(0).says("rank 1 .*exit 42")
    box.assert_no_process_left()


@pytest.mark.parametrize("command", ["sh -c 'python3 record.py'", "python3 -I record.py"])
def test_a_command_that_cannot_be_forked_is_run_as_it_is(box, command):
    box.run(f"rankrun {preload(box)} --no-python {command}").says("--preload has no effect")
    assert len(box.workers()) == 1 and not (box / "imports").exists()


@pytest.mark.parametrize("value", ["train.py", "torch;numpy", "lib/model", ".torch"])
def test_what_is_no_modules_name_is_refused(box, value):
    box.run(["rankrun", "--preload", value, "record.py"], 2).says("preload", value)
    assert not box.workers()
