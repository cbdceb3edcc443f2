"""How a run on one node ends when a worker does."""

import os
import re
import signal

import pytest

from harness.ports import free_port
from harness.process import children_of, descendants_of, process_state
from harness.shards import Gate
from harness.waiting import let_time_pass, wait_until
from harness.workers import order_all, values


def test_a_healthy_run_prints_one_line_and_reports_no_cause(box):
    launcher = box.run("rankrun --nproc-per-node 2 --report r.json record.py")
    assert launcher.out == ""
    assert re.fullmatch(r"rankrun: 2 ranks .*--nproc-per-node.*\n", launcher.err)
    assert box.json("r.json").items() >= {
        "version": 1, "run_id": box.workers()[0]["TORCHELASTIC_RUN_ID"],
        "world_size": 2, "exit_code": 0, "restarts": 0, "cause": None, "stragglers": [],
    }.items()
    assert not list(box.tmp.iterdir())


def test_quiet_and_verbose(box):
    assert box.run("rankrun --nproc-per-node 2 --quiet record.py").err == ""
    box.run("rankrun --nproc-per-node 2 --verbose record.py").says("OMP_NUM_THREADS")


def test_a_workers_exit_code_is_the_launchers(box):
    launcher = box.start("rankrun --nproc-per-node 3 --report r.json puppet.py child")
    culprit = box.workers(3)[1]
    culprit.order("exit:42")
    launcher.exits(42).says(rf"rank 1 .*{culprit.host}.*42", "2 other ranks")
    report = box.json("r.json")
    assert report["exit_code"] == 42
    assert report["cause"].items() >= {
        "kind": "exit", "rank": 1, "node": culprit.host}.items()
    box.assert_no_process_left()
    assert not list(box.tmp.iterdir())


def test_a_worker_killed_by_a_signal_gives_128_plus_its_number(box):
    launcher = box.start("rankrun --report r.json puppet.py")
    box.workers(1)[0].order("kill:KILL")
    launcher.exits(128 + signal.SIGKILL).says("rank 0 .*KILL")
    assert box.json("r.json")["cause"]["kind"] == "signal"


@pytest.mark.parametrize("command, code", [("./absent", 127), ("./record.py", 126)])
def test_a_command_that_cannot_start(box, command, code):
    box.run(f"rankrun --nproc-per-node 2 --no-python {command}", code).says(command)


@pytest.mark.parametrize("command, advice", [("run.sh", r"put \./"), ("./run.sh", "line end")])
def test_a_script_that_is_there_and_yet_not_found(box, command, advice):
    box.write("run.sh", "#!/bin/sh\r\ntrue\r\n")
    box.run(f"rankrun --no-python {command}", 127).says(advice)


def test_a_missing_interpreter(box):
    box.run("rankrun record.py", 127, env={"PYTHON_EXEC": "python9"}).says("python9")


@pytest.mark.parametrize("traits", ["detached", "stubborn", "detached:stubborn"])
def test_a_failure_ends_every_kind_of_child(box, traits):
    launcher = box.start(
        f"rankrun --nproc-per-node 2 --shutdown-timeout 1 puppet.py child:{traits}")
    box.workers(2)[0].order("exit:1")
    launcher.exits(1)
    box.assert_no_process_left()


@pytest.mark.parametrize("kind", ["plain", "detached"])
def test_a_success_leaves_background_children_alone(box, kind):
    launcher = box.start(f"rankrun puppet.py child:{kind}")
    worker = box.workers(1)[0]
    worker.order("exit:0")
    launcher.exits(0)
    wait_until(lambda: set(box.survivors()) <= {worker.child_pid}, "our processes to end")
    assert process_state(worker.child_pid)


@pytest.mark.parametrize("kind", ["plain", "detached"])
def test_killing_the_launcher_leaves_nothing(box, kind):
    launcher = box.start(f"rankrun --nproc-per-node 2 puppet.py count:TERM child:stubborn:{kind}")
    box.workers(2)
    launcher.signal(signal.SIGKILL)
    box.assert_no_process_left()
    assert not list(box.tmp.iterdir())


@pytest.mark.parametrize("flags", ["", "--preload json"])
def test_a_workers_child_dies_when_launcher_and_keeper_are_both_killed(box, flags):
    launcher = box.start(f"rankrun --nproc-per-node 2 --verbose {flags} puppet.py child:stubborn")
    worker = box.workers(2)[0]
    launcher.says("rank 1 has pid")
    ancestors = [launcher.pid, *(pid for pid in descendants_of(launcher.pid)
                                 if worker.pid in descendants_of(pid) and pid != worker.pid)]
    # All are stopped first, so that none can clean up after another.
    for pid in ancestors:
        os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: set(map(process_state, ancestors)) == {"T"}, "them to stop")
    for pid in sorted(ancestors, key=lambda pid: len(descendants_of(pid))):
        os.kill(pid, signal.SIGKILL)
    launcher.wait()
    box.assert_no_process_left()


def test_killing_the_workers_parent_fails_the_run_and_leaves_nothing(box):
    launcher = box.start("rankrun --nproc-per-node 2 puppet.py count:TERM child:stubborn")
    worker = box.workers(2)[0]
    [keeper] = [pid for pid in children_of(launcher.pid) if worker.pid in children_of(pid)]
    box.run(f"kill -KILL {keeper}")
    assert launcher.wait() > 0
    box.assert_no_process_left()


def test_siblings_get_term_then_kill_after_the_shutdown_timeout(box):
    launcher = box.start(
        "rankrun --nproc-per-node 2 --shutdown-timeout 2 puppet.py count:TERM")
    culprit, sibling = box.workers(2)
    culprit.order("exit:3")
    launcher.exits(3, timeout=20)
    assert sibling.signals == ["TERM"]
    box.assert_no_process_left()


def test_a_worker_that_succeeds_early_disturbs_nobody(box):
    launcher = box.start("rankrun --nproc-per-node 2 puppet.py count:TERM")
    early, late = box.workers(2)
    early.order("exit:0")
    early.wait_for_end()
    late.order("exit:0")
    launcher.exits(0)
    assert late.signals == []


def test_a_worker_that_cannot_be_killed_is_named_and_left(box, make_cgroup):
    freezer = make_cgroup("freezer")
    launcher = box.start("rankrun --nproc-per-node 2 --shutdown-timeout 1 puppet.py")
    culprit, stuck = box.workers(2)
    freezer.make_unkillable(stuck.pid)
    culprit.order("exit:3")
    launcher.exits(3).says(rf"rank 1\b.*{stuck.pid}|{stuck.pid}.*rank 1\b")
    assert process_state(stuck.pid)


def test_a_restart_starts_every_worker_again_and_keeps_old_logs(box):
    launcher = box.start("rankrun --nproc-per-node 2 --max-restarts 2 --report r.json "
                         "--log-dir logs -r 1 puppet.py say:hello child")
    first = box.workers(2)
    box.forget_workers()
    first[1].order("exit:1")
    second = box.workers(2)
    assert not process_state(first[0].pid) and not process_state(first[0].child_pid)
    assert values(second, "TORCHELASTIC_RESTART_COUNT") == ["1", "1"]
    order_all(second, "exit:0")
    launcher.exits(0)
    assert box.json("r.json").items() >= {"restarts": 1, "cause": None}.items()
    logs = box.dir.glob("logs/*/attempt_[01]/[01]/stdout.log")
    assert [log.read_text() for log in logs] == ["hello\n"] * 4


@pytest.mark.parametrize("content", ["{not json", "[]", '{"message": 5}', ""])
def test_a_broken_error_file_costs_no_restart(box, content):
    box.write("fail.sh", f"""#!/bin/sh
printf %s '{content}' >"$TORCHELASTIC_ERROR_FILE"
exit 1$TORCHELASTIC_RESTART_COUNT
""")
    box.run("rankrun --max-restarts 2 --no-python ./fail.sh", code=12)


def test_the_short_form_of_the_error_file_is_read(box):
    box.write("fail.sh", """#!/bin/sh
echo '{"message": "disk full", "timestamp": 5}' >"$TORCHELASTIC_ERROR_FILE"
exit 1
""")
    box.run("rankrun --no-python ./fail.sh", code=1).says("^rankrun:.*disk full")


def test_a_report_that_cannot_be_written_is_named(box):
    launcher = box.start("rankrun --report absent/r.json record.py")
    launcher.says("^rankrun:.*absent/r.json")


def test_a_keeper_that_starts_late_gets_only_the_rest_of_the_lease(box):
    timeout_secs, gate = 60, Gate(box)
    box.env["PYTHONPATH"] = str(box.dir)
    box.write("slow.py", "import fcntl\nwith open('gate') as gate:\n"
                         "    fcntl.flock(gate, fcntl.LOCK_SH)\n")
    rankrun = (f"rankrun --nnodes 1:2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:{free_port()} "
               f"--rdzv-conf last_call_timeout=600 --node-timeout {timeout_secs} --verbose "
               "--preload slow puppet.py")
    coordinator = box.start(rankrun)
    coordinator.says("reached")
    late = box.start(rankrun)
    late.says("from ready to starting")
    coordinator.signal(signal.SIGSTOP)
    let_time_pass(3)  # The lease is less than this much longer than the timeout.
    gate.open()
    late.says("first lease has")
    assert int(re.search(r"first lease has (\d+) ms", late.err)[1]) < 1000 * timeout_secs
