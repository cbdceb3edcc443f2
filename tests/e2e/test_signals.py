"""Signals that kill sends to the launcher."""

import os
import signal

import pytest

from harness.waiting import let_time_pass, wait_until
from harness.workers import order_all

STOP_SIGNALS = ["TERM", "INT", "HUP", "QUIT"]
TORCHRUN_GRACE_SECS = 30


def start(box, arguments):
    launcher = box.start(f"rankrun --nproc-per-node 2 {arguments}")
    return launcher, box.workers(2)


@pytest.mark.parametrize("name", STOP_SIGNALS)
def test_workers_that_handle_a_stop_signal_make_a_success(box, name):
    launcher, workers = start(box, f"puppet.py count:{name}")
    launcher.signal(signal.Signals[f"SIG{name}"])
    for worker in workers:
        worker.wait_for_signals(name)
    order_all(workers, "exit:0")
    launcher.exits(0)
    assert [worker.signals for worker in workers] == [[name]] * 2


def test_term_ends_the_run_and_its_children_with_no_restart(box):
    launcher, _ = start(box, "--max-restarts 3 puppet.py child:detached")
    launcher.signal(signal.SIGTERM)
    launcher.exits(128 + signal.SIGTERM)
    assert len(box.workers()) == 2
    box.assert_no_process_left()
    assert not list(box.tmp.iterdir())


def test_a_handled_stop_still_ends_the_workers_children(box):
    launcher, _ = start(box, "puppet.py exit_on:TERM child:detached")
    launcher.signal(signal.SIGTERM)
    launcher.exits(0)
    box.assert_no_process_left()


def test_a_trainer_may_save_though_its_wrapper_has_died(box):
    launcher, workers = start(box, "--no-python sh -c 'python3 puppet.py count:TERM; true'")
    launcher.signal(signal.SIGTERM)
    for worker in workers:
        worker.wait_for_signals("TERM")
        worker.order(f"say:rank {worker.rank} saved")
        launcher.prints(f"rank {worker.rank} saved")
    order_all(workers, "exit:0")
    launcher.exits(128 + signal.SIGTERM)
    assert [worker.signals for worker in workers] == [["TERM"]] * 2


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["launcher", "its group"])
def test_user_signals_are_passed_on_once_and_end_nothing(box, send):
    launcher, workers = start(box, "--shutdown-timeout 0 puppet.py count:USR1:USR2")
    sent = []
    for name in "USR1", "USR2", "USR1":
        send(launcher.pid, signal.Signals[f"SIG{name}"])
        sent.append(name)
        for worker in workers:
            worker.wait_for_signals(*sent)
    order_all(workers, "exit:0")
    launcher.exits(0)
    assert [worker.signals for worker in workers] == [sent] * 2


@pytest.mark.parametrize("flags, env", [
    ("--shutdown-timeout 1", {}), ("", {"TORCH_ELASTIC_SHUTDOWN_TIMEOUT": "1"}),
], ids=["flag", "variable"])
def test_kill_follows_after_the_shutdown_timeout(box, flags, env):
    box.env.update(env)
    launcher, _ = start(box, f"{flags} puppet.py count:TERM")
    launcher.signal(signal.SIGTERM)
    launcher.exits(128 + signal.SIGKILL, timeout=20)
    box.assert_no_process_left()


def test_a_raised_shutdown_timeout_holds_on_every_path(box):
    """One test for all paths, because each must outlast the usual grace."""
    flags = "--shutdown-timeout 600 --nnodes 2 --nproc-per-node 2"
    launchers = {
        (port, node): box.start(f"rankrun {flags} --master-port {port} "
                                f"--node-rank {node} puppet.py count:TERM")
        for port in (29601, 29602) for node in (0, 1)}
    workers = box.workers(8)
    culprit = next(worker for worker in workers if worker["MASTER_PORT"] == "29602")
    workers.remove(culprit)

    launchers[29601, 0].signal(signal.SIGTERM)
    culprit.order("exit:3")
    for worker in workers:
        worker.wait_for_signals("TERM")
    let_time_pass(TORCHRUN_GRACE_SECS + 2)
    assert all(worker.is_alive for worker in workers)
    order_all(workers, "exit:0")
    assert [launcher.wait() for launcher in launchers.values()] == [0, 0, 3, 3]


def test_signals_to_handle_makes_another_signal_a_stop(box):
    launcher, workers = start(
        box, "--signals-to-handle SIGUSR1 --shutdown-timeout 2 puppet.py count:USR1")
    launcher.signal(signal.SIGUSR1)
    launcher.exits(128 + signal.SIGKILL, timeout=20)
    assert [worker.signals for worker in workers] == [["USR1"]] * 2


def test_a_signal_ends_the_wait_for_other_nodes(box):
    launcher = box.start("rankrun --nnodes 2 --master-port 29603 record.py")
    wait_until(box.listening_ports, "the coordinator")
    launcher.signal(signal.SIGTERM)
    assert launcher.wait() in (128 + signal.SIGTERM, -signal.SIGTERM)
    box.assert_no_process_left()


def test_workers_start_with_no_signal_blocked_or_ignored(box):
    launcher = box.run("env --default-signal rankrun --no-python "
                       "grep -E ^Sig(Blk|Ign) /proc/self/status")
    assert [int(mask, 16) for mask in launcher.out.split()[1::2]] == [0, 0]


def test_an_interrupted_script_gives_130_with_the_probe_too(box):
    box.write("s.py", "import time\nprint('up')\ntime.sleep(600)\n")
    launcher = box.start("rankrun s.py")
    launcher.prints("up")
    launcher.signal(signal.SIGINT)
    launcher.exits(130)
