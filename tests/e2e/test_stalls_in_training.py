"""Hangs and stragglers in PyTorch scripts that know nothing of rankrun."""

import re

import pytest

from harness.nodes import all_exit, start_static
from harness.pytorch import NEW_TORCH, TORCH_TIMEOUT_SECS, use_torch
from harness.sandbox import SOURCE
from harness.stalls import (
    HANGS, STYLES, WARM, assert_no_alarm, ranks_of, release, start_and_hold, status_when, wake)

pytestmark = pytest.mark.usefixtures("new_torch")


def run(box, arguments, code=0):
    return box.run(f"rankrun {arguments}", code, TORCH_TIMEOUT_SECS)


@pytest.mark.parametrize("hang", HANGS)
def test_a_rank_that_hangs_is_named(box, hang):
    launcher = run(box, f"--nproc-per-node 3 {WARM} --hang-timeout 3 --report r.json "
                   f"ddp.py --hang {hang}", 124)
    launcher.says(rf"hang-timeout\): rank 1 \(\S+\) {HANGS[hang]}", "ranks 0,2 wait in backward")
    assert box.json("r.json")["cause"].items() >= {"kind": "hang", "rank": 1}.items()
    box.assert_no_process_left()


@pytest.mark.parametrize("hang, style, wait", [
    ("loader", "batchnorm", "DDP"), ("lock", "fsdp", "all_gather"), ("stop", "plain", "backward")])
def test_a_rank_that_hangs_is_named_across_nodes(box, network, hang, style, wait):
    launchers = start_static(box, "--hang-timeout 3 --report rNODE.json "
                             f"ddp.py --hang {hang} --style {style}", hosts=network.hosts(2))
    for node, launcher in enumerate(all_exit(launchers, 124, timeout=TORCH_TIMEOUT_SECS)):
        launcher.says(rf"hang-timeout\): rank 1 \(node2\) {HANGS[hang]}",
                      rf"rank 0 \(node1\) waits in {wait}")
        assert box.json(f"r{node}.json")["cause"].items() >= {
            "kind": "hang", "rank": 1, "node": "node2"}.items()


def test_a_warning_names_a_rank_without_signalling_it(box):
    launcher = box.start(f"rankrun --nproc-per-node 2 {WARM} --hang-warn 2 quiet_ranks.py")
    launcher.says(r"no progress for \S+ rank 1 \(\S+\) shows no Python stack: the interpreter "
                  "lock is held", r"rank 0 \(\S+\) waits in barrier", timeout=TORCH_TIMEOUT_SECS)
    wake(box, "lock")
    launcher.says(r"no progress for \S+ rank 1 \(\S+\) is in wait_for_loader, quiet_ranks.py:\d+;"
                  " it waits for its loader", timeout=TORCH_TIMEOUT_SECS)
    wake(box, "loader")
    assert launcher.exits(0).out.split() == ["lock", "woken", "loader", "woken"]


def test_a_warning_does_not_blame_the_only_rank_whose_stack_it_could_read(box):
    box.start(f"rankrun --nproc-per-node 2 {WARM} --hang-warn 2 "
              "spinning_waits.py load_batch hold_lock").says(
        "the evidence names no rank", "is in load_batch", timeout=TORCH_TIMEOUT_SECS)


WAITS_FOR_A_FILE = """\
import ctypes, os, time, torch, torch.distributed as dist, c_poll
dist.init_process_group("gloo")
torch.optim.SGD([torch.ones(1, requires_grad=True)]).step()
dist.barrier()
if dist.get_rank() == 3:
    c_poll.until_woken("lock", ctypes.PyDLL)
while dist.get_rank() == 0 and not os.path.exists("from rank 3"):
    time.sleep(60)
dist.barrier()
"""


def test_a_warning_does_not_blame_a_rank_that_may_wait_for_the_locks_holder(box):
    box.write("w.py", WAITS_FOR_A_FILE)
    box.start(f"rankrun --nproc-per-node 4 {WARM} --hang-warn 2 w.py").says(
        "the evidence names no rank", "rank 3 .*lock is held", timeout=TORCH_TIMEOUT_SECS)


MOCKS = """\
import time, torch, torch.distributed as dist
from unittest import mock
dist.init_process_group("gloo")
optimizer = torch.optim.SGD([torch.ones(1, requires_grad=True)])
optimizer.step()
with mock.patch.object(dist.Work, "wait", autospec=True):
    dist.all_reduce(torch.ones(1))
with mock.patch("time.monotonic") as clock, mock.patch("builtins.open") as files:
    optimizer.step()
    end = time.time() + 4
    while time.time() < end:
        torch.ones(200, 200) @ torch.ones(200, 200)
print(clock.call_count, files.call_count)
"""


def test_the_probe_uses_none_of_a_scripts_mocks(box):
    box.write("w.py", MOCKS)
    assert box.run("rankrun --hang-timeout 2 w.py", timeout=TORCH_TIMEOUT_SECS).out == "0 0\n"


def test_slow_phases_are_no_hang_but_an_empty_loop_is(box):
    phases = "evaluate evaluate_slow_data score_in_python save write compile spin"
    launcher = run(box, f"--hang-timeout 2 phases.py 4 {phases}", 124)
    assert launcher.out.split() == phases.split()
    launcher.says("is in spin, phases.py")


def test_batches_reading_and_a_working_thread_are_no_hang_but_an_idle_thread_is(box):
    phases = "pause_between_batches read evaluate_in_thread wait_for_monitor"
    launcher = run(box, f"--hang-timeout 2 phases.py 4 {phases}", 124)
    assert launcher.out.split() == phases.split()
    launcher.says("wait_for_monitor, .*phases.py")


def test_a_loop_of_waits_for_the_gpu_is_no_hang(box):
    assert_no_alarm(run(box, "--hang-timeout 2 spinning_waits.py feed_gpu"))


@pytest.mark.parametrize("places, culprit", [
    ("read_loss", 0), ("empty_loop", 0), ("copy_batch load_batch", 1),
    ("read_loss load_batch copy_batch copy_batch", 1), ("copy_batch copy_batch read_loss", 2),
    ("read_loss leave copy_batch copy_batch", 1)])
def test_a_rank_that_waits_for_the_gpu_is_the_last_to_be_named(box, places, culprit):
    ranks = places.split()
    run(box, f"--nproc-per-node {len(ranks)} {WARM} --hang-timeout 3 spinning_waits.py {places}",
        124).says(rf"hang-timeout\): rank {culprit} \(\S+\) (is in {ranks[culprit]},|has exited)")


def test_a_slow_exit_is_no_hang_but_an_idle_one_is(box):
    launcher = run(box, "--hang-timeout 2 phases.py 4 exit_slowly")
    launcher.prints("torn down")
    assert_no_alarm(launcher)
    run(box, "--hang-timeout 2 phases.py 0 hang_at_exit", 124)


def test_a_wrapper_may_go_on_after_its_training(box):
    assert_no_alarm(run(box, "--hang-timeout 2 --no-python sh -c 'python phases.py 0; sleep 4'"))


# How small a slowdown is found, and how often, is for tests/bench/stalls.py.
@pytest.mark.parametrize("style", STYLES)
def test_only_the_slow_rank_is_a_straggler(box, style):
    run(box, f"--nproc-per-node 2 {WARM} --report r.json "
        f"ddp.py --style {style} --slow 1 --factor 3 --steps 160 --chores")
    assert [each["rank"] for each in box.json("r.json")["stragglers"]] == [1]


def test_the_probe_changes_no_graph_no_result_and_nothing_that_a_script_inspects(box):
    bare, expected = start_and_hold(box, "--no-probe compiled.py")
    release(bare)
    launcher, seen = start_and_hold(box, "compiled.py")
    assert seen == expected
    assert all("timed out" in outcome for outcome in seen["waits"])
    status_when(box, lambda status: status["step"] == 40)
    assert_no_alarm(release(launcher))
    assert b"rankrun" not in (box / "whole_model.pt").read_bytes()


def test_on_a_gpu_steps_are_only_counted_unless_timing_is_asked_for(box):
    launcher, calls = start_and_hold(box, "fake_gpu.py")
    assert calls == {}
    assert ranks_of(status_when(box, lambda status: status["step"]))[0]["own_seconds"] is None
    release(launcher)

    launcher, calls = start_and_hold(box, "--stragglers report fake_gpu.py")
    assert set(calls) == {"record", "query", "elapsed_time"}
    status = status_when(box, lambda status: status["step"] == 40)
    assert ranks_of(status)[0]["own_seconds"] == pytest.approx(0.007, abs=2e-6)
    assert_no_alarm(release(launcher))


def test_every_collective_that_pytorch_may_run_without_a_work_is_timed():
    step_timer = (SOURCE / "plugins/python/_rankrun_probe/step_timer.py").read_text()
    c10d = next(NEW_TORCH.glob("lib/python3*/site-packages/torch/distributed/distributed_c10d.py"))
    called = set(re.findall(r"\bgroup\.(\w*(?:gather|scatter|reduce|broadcast|to_?all)\w*)\(",
                            c10d.read_text()))
    assert "allreduce" in called and called <= set(re.findall(r'"(\w+)"', step_timer))


def test_a_pytorch_that_is_too_old_gets_one_line_and_no_timeout(box):
    use_torch(box, "debian")
    launcher = run(box, "--nproc-per-node 2 --hang-timeout 1 phases.py 2 save")
    launcher.says("steps are not counted on PyTorch 1.13")
    assert len(launcher.messages) == 2
