"""Failures, and the signals that Slurm sends to every process of a job."""

import os
import signal

import pytest

from harness.process import children_of
from harness.waiting import let_time_pass, wait_until
from harness.workers import order_all

PUPPET = "rankrun --report r.json puppet.py count:USR1:USR2:TERM"
TWO_BY_TWO = "-N2 --gpus-per-node=2"


def test_one_of_16_sleeping_ranks_exits_42(box, slurm):
    step = slurm.start("srun -N4 --gpus-per-node=4 rankrun puppet.py child")
    box.workers(16)[9].order("exit:42")
    step.exits(42, timeout=10).says("rank 9 .*node3.*42")
    box.assert_no_process_left()


def finish_with_signals(job, workers, *names):
    """A second copy would come before the workers are gone, so look again then."""
    for worker in workers:
        worker.wait_for_signals(*names)
    order_all(workers, "exit:0")
    job.exits(0)
    assert [worker.signals for worker in workers] == [list(names)] * len(workers)


@pytest.mark.parametrize("header, body, scope", [
    (TWO_BY_TWO, f"srun {PUPPET}", ""),
    (f"{TWO_BY_TWO} --ntasks-per-node=2", f"srun {PUPPET}", ""),
    (TWO_BY_TWO, PUPPET, ""),
    (TWO_BY_TWO, f"exec {PUPPET}", "--batch"),
    (TWO_BY_TWO, f"exec {PUPPET}", "--full"),
    ("-N1 --gpus-per-node=4", f"exec {PUPPET}", "--batch"),
    ("-N1 --gpus-per-node=4", f"exec {PUPPET}", "--full"),
], ids=["step", "tasks", "no srun", "batch", "full", "one node batch", "one node full"])
def test_a_signal_from_scancel_arrives_once(box, slurm, header, body, scope):
    job = slurm.start_batch(header, body)
    workers = box.workers(4)
    sent = []
    for name in "USR1", "USR2":
        slurm.run(f"scancel {scope} --signal={name} {workers[0]['SLURM_JOB_ID']}")
        sent.append(name)
        for worker in workers:
            worker.wait_for_signals(*sent)
    finish_with_signals(job, workers, *sent)


def test_the_warning_before_the_time_limit_arrives_once(box, slurm):
    job = slurm.start_batch(f"{TWO_BY_TWO} --time=10 --signal=USR1@120", f"srun {PUPPET}")
    workers = box.workers(4)
    slurm.run(f"scontrol update job {workers[0]['SLURM_JOB_ID']} TimeLimit=2")
    finish_with_signals(job, workers, "USR1")


def test_a_signal_that_srun_forwards_arrives_once(box, slurm):
    step = slurm.start(f"srun {TWO_BY_TWO} {PUPPET}")
    workers = box.workers(4)
    os.kill(children_of(step.pid)[0], signal.SIGUSR1)
    finish_with_signals(step, workers, "USR1")


def test_a_signal_to_the_launcher_alone_is_passed_on(box, slurm):
    step = slurm.start(f"srun -N1 --gpus-per-node=2 sh -c 'echo $$; exec {PUPPET}'")
    workers = box.workers(2)
    launcher = step.prints(r"^\d+$")[0]
    box.run(f"kill -USR1 {launcher}", on=slurm.cluster.host(workers[0].host))
    finish_with_signals(step, workers, "USR1")


@pytest.mark.parametrize("body", [f"srun {PUPPET}", f"exec {PUPPET}"], ids=["srun", "exec"])
def test_scancel_gives_one_term_and_time_to_save(box, slurm, body):
    slurm.start_batch(TWO_BY_TWO, body)
    workers = box.workers(4)
    slurm.run(f"scancel {workers[0]['SLURM_JOB_ID']}")
    for worker in workers:
        worker.wait_for_signals("TERM")
    order_all(workers, "exit:0")
    box.wait_for_file("r.json")
    assert box.json("r.json")["exit_code"] == 0
    box.assert_no_process_left()
    assert [worker.signals for worker in workers] == [["TERM"]] * 4


@pytest.mark.parametrize("flags", ["", "--signal=KILL"])
def test_scancel_leaves_nothing_of_workers_that_ignore_it(box, slurm, flags):
    step = slurm.start(f"srun {TWO_BY_TWO} {PUPPET} child:detached:stubborn")
    slurm.run(f"scancel {flags} {box.workers(4)[0]['SLURM_JOB_ID']}")
    assert step.wait() != 0
    box.assert_no_process_left()


def test_suspend_and_resume_cost_nothing(box, slurm):
    step = slurm.start(f"srun {TWO_BY_TWO} rankrun --node-timeout 3 puppet.py")
    workers = box.workers(4)
    job_id = workers[0]["SLURM_JOB_ID"]
    slurm.cluster.login.admin(f"scontrol suspend {job_id}")
    wait_until(lambda: "T" in slurm.cluster.host("node2").admin(
        f"ps -o state= {workers[-1].pid}"), "the workers to stop")
    let_time_pass(7)
    slurm.cluster.login.admin(f"scontrol resume {job_id}")
    order_all(workers, "exit:0")
    step.exits(0)


def test_a_node_that_crashes_is_named(box, make_slurm):
    slurm = make_slurm(nodes=3)
    step = slurm.start("srun -N3 rankrun --node-timeout 2 --report r.json puppet.py")
    box.workers(3)
    slurm.cluster.crash("node3")
    step.says("^rankrun:.*node3")
    box.wait_for_file("r.json")
    assert box.json("r.json")["exit_code"] == 125
