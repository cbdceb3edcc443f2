"""Slurm's signals. Which processes get one depends on how Slurm tracks them."""

import os
import signal

import pytest

from harness.cluster import Login, cluster_in
from harness.jobs import TWO_BY_TWO
from harness.process import children_of
from harness.waiting import let_time_pass, wait_until
from harness.workers import order_all

PUPPET = "rankrun --report r.json puppet.py count:USR1:USR2:TERM"
ONE_BY_FOUR = "-N1 --gpus-per-node=4"


@pytest.fixture(scope="module", params=["cgroup", "pgid", "linuxproc"])
def tracking_cluster(scratch, request):
    with cluster_in(scratch / request.param, nodes=3, proctrack=request.param) as cluster:
        yield cluster


@pytest.fixture
def slurm(box, tracking_cluster):
    yield Login(box, tracking_cluster)
    tracking_cluster.cancel_jobs()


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
    (ONE_BY_FOUR, PUPPET, ""),
    (ONE_BY_FOUR, f"exec {PUPPET}", "--batch"),
    (ONE_BY_FOUR, f"exec {PUPPET}", "--full"),
], ids=["step", "tasks", "no srun", "batch", "full", "one node", "one node batch",
        "one node full"])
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


@pytest.mark.parametrize("header, body", [
    (TWO_BY_TWO, f"srun {PUPPET}; true"),
    (TWO_BY_TWO, f"{PUPPET}; true"),
    (TWO_BY_TWO, f"exec {PUPPET}"),
    (ONE_BY_FOUR, f"{PUPPET} 2>&1 | tee log"),
    (ONE_BY_FOUR, f"exec {PUPPET}"),
], ids=["srun", "plain", "exec", "one node", "one node exec"])
def test_scancel_gives_one_term_and_time_to_save(box, slurm, header, body):
    slurm.start_batch(header, body)
    workers = box.workers(4)
    slurm.run(f"scancel {workers[0]['SLURM_JOB_ID']}")
    for worker in workers:
        worker.wait_for_signals("TERM")
    let_time_pass(1.5)
    order_all(workers, "say:saved")
    order_all(workers, "exit:0")
    box.wait_for_file("r.json")
    assert box.json("r.json")["exit_code"] == 0
    box.assert_no_process_left()
    assert [worker.signals for worker in workers] == [["TERM"]] * 4


@pytest.mark.parametrize("header", [TWO_BY_TWO, ONE_BY_FOUR], ids=["two nodes", "one node"])
def test_term_to_the_scripts_rankrun_gives_time_to_save(box, slurm, header):
    job = slurm.start_batch(header, f"{PUPPET} & echo $! >pid; wait $!")
    workers = box.workers(4)
    box.run(f"kill {(box / 'pid').read_text()}", on=slurm.cluster.host(workers[0].host))
    finish_with_signals(job, workers, "TERM")


@pytest.mark.parametrize("flags", ["", "--signal=KILL"])
def test_scancel_leaves_nothing_of_workers_that_ignore_it(box, slurm, flags):
    step = slurm.start(f"srun {TWO_BY_TWO} {PUPPET} child:detached:stubborn")
    slurm.run(f"scancel {flags} {box.workers(4)[0]['SLURM_JOB_ID']}")
    assert step.wait() != 0
    box.assert_no_process_left()


@pytest.mark.parametrize("header, launcher", [
    (TWO_BY_TWO, "srun rankrun"), (ONE_BY_FOUR, "rankrun"),
    ("-N3 --gpus-per-node=2", "rankrun --spares 1")], ids=["step", "one node", "spares"])
def test_suspend_pauses_the_workers_and_costs_nothing(box, slurm, header, launcher):
    step = slurm.start_batch(header, f"{launcher} --node-timeout 3 puppet.py")
    workers = box.workers(4)
    job_id = workers[0]["SLURM_JOB_ID"]
    slurm.cluster.login.admin(f"scontrol suspend {job_id}")
    # A worker in a frozen cgroup shows as D.
    for worker in workers:
        wait_until(lambda: slurm.cluster.host(worker.host).admin(
            f"ps -o state= {worker.pid}").strip() in "TD", "the workers to stop")
    let_time_pass(7)
    slurm.cluster.login.admin(f"scontrol resume {job_id}")
    order_all(workers, "exit:0")
    step.exits(0)
    assert len(box.workers()) == 4
