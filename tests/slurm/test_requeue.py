"""--checkpoint-signal and --requeue, at the time limit and under preemption."""

import re
import shutil
import time

import pytest

from harness.cluster import Login, cluster_in
from harness.jobs import NOTICE_SECS, PREEMPTION, TWO_BY_TWO, Job, preempt
from harness.waiting import let_time_pass, wait_until
from harness.workers import order_all, values

RANKRUN = f"rankrun --checkpoint-signal USR1@{NOTICE_SECS} --requeue"
PUPPET = "puppet.py count:USR1:USR2"
SUSPENSION = """\
PreemptType=preempt/partition_prio
PreemptMode=SUSPEND,GANG
PartitionName=urgent Nodes=ALL PriorityTier=9
"""


def test_checkpoint_then_requeue(box, slurm):
    job = Job(box, slurm, f"srun {RANKRUN} --report r.json {PUPPET}")
    job.trigger_checkpoint_signal()
    order_all(job.workers, "exit:0")
    job.assert_final_state("PENDING")
    assert [worker.signals for worker in job.workers] == [["USR1"]] * 4
    assert box.json("r.json")["exit_code"] == 0

    workers = job.start_again()
    assert values(workers, "SLURM_RESTART_COUNT") == ["1"] * 4
    order_all(workers, "exit:0")
    wait_until(lambda: job.field("JobState") == "COMPLETED", "the job to finish by itself")


@pytest.mark.parametrize("header, srun", [
    (TWO_BY_TWO, ""),
    (f"{TWO_BY_TWO} --ntasks-per-node=2", "srun"),
    ("-N1 --gpus-per-node=4", ""),
    ("-N1 --gpus-per-node=2 : -N1 --gpus-per-node=2", ""),
    (TWO_BY_TWO, "srun sh -c '\"$@\"; true' sh"),
], ids=["no srun", "tasks", "one node", "heterogeneous", "under a shell"])
def test_each_kind_of_job_is_signalled_and_requeued_once(box, slurm, header, srun):
    job = Job(box, slurm, f"{srun} {RANKRUN} {PUPPET}", header)
    job.trigger_checkpoint_signal()
    order_all(job.workers, "exit:0")
    job.assert_final_state("PENDING")
    assert [worker.signals for worker in job.workers] == [["USR1"]] * 4


def test_a_requeue_waits_for_a_launch_beside_it_to_save(box, slurm):
    job = Job(box, slurm, f"{RANKRUN} {PUPPET} & {RANKRUN} {PUPPET} & wait", "-N1", workers=2)
    job.trigger_checkpoint_signal()
    job.workers[0].order("exit:0")
    wait_until(lambda: "waits for its other launches" in job.err, "the first to be done")
    assert job.field("JobState") == "RUNNING"
    job.workers[1].order("exit:0")
    wait_until(lambda: job.field("Restarts") == "1", "the requeue")
    assert job.workers[1].signals == ["USR1"]


def test_the_signal_spares_the_workers_children(box, slurm):
    job = Job(box, slurm, f"srun {RANKRUN} puppet.py child count:USR1")
    job.trigger_checkpoint_signal()
    for worker in job.workers:
        slurm.cluster.host(worker.host).admin(f"ps -o state= {worker.child_pid} | grep S")


def test_separate_runs_in_a_step_each_get_the_signal(box, slurm):
    job = Job(box, slurm, f"srun rankrun --nnodes=1 --checkpoint-signal USR1@20 {PUPPET}")
    job.trigger_checkpoint_signal()
    order_all(job.workers, "exit:0")
    job.assert_final_state("COMPLETED")


def test_separate_runs_in_a_step_cannot_requeue(slurm):
    slurm.run("srun -N2 rankrun --nnodes=1 --requeue record.py", code=2).says("other runs")


def test_the_signal_follows_a_suspension_and_a_later_limit(box, slurm):
    """A launcher that missed either delay would send it 4 s early."""
    job = Job(box, slurm, f"srun rankrun --checkpoint-signal USR1@52 {PUPPET}",
              f"{TWO_BY_TWO} --time=1")
    admin = slurm.cluster.login.admin
    admin(f"scontrol suspend {job.id}")
    let_time_pass(4)
    admin(f"scontrol resume {job.id}")

    def end():
        return int(admin(f"SLURM_TIME_FORMAT=%s squeue -h -j {job.id} -o %e"))

    job.end_in(end() - int(time.time()) + 4)
    job.workers[-1].wait_for_signals("USR1")
    assert 40 <= end() - time.time() <= 54


def test_one_launcher_asks_slurmctld_however_many_there_are(box, slurm):
    slurm.cluster.login.admin("sdiag --reset")
    slurm.run("srun -N4 --ntasks-per-node=4 --time=10 rankrun --checkpoint-signal USR1@5m "
              "--no-python sleep 1")
    counts = slurm.cluster.login.admin("sdiag")
    assert re.search(r"REQUEST_JOB_INFO_SINGLE .*?count:(\d+)", counts)[1] == "1"


def test_a_run_that_starts_too_late_is_warned_and_not_signalled_at_once(box, slurm):
    step = slurm.start(f"srun -N2 --time=1 rankrun --checkpoint-signal USR1@5m {PUPPET}")
    workers = box.workers(2)
    step.says("has only .* left")
    slurm.run(f"scancel --signal=USR2 {workers[0]['SLURM_JOB_ID']}")
    workers[1].wait_for_signals("USR2")


def test_a_failure_after_the_signal_is_neither_restarted_nor_requeued(box, slurm):
    job = Job(box, slurm, f"srun {RANKRUN} --max-restarts 3 {PUPPET}")
    job.trigger_checkpoint_signal()
    job.workers[3].order("exit:42")
    job.assert_final_state("FAILED")
    assert len(box.workers()) == 4


@pytest.mark.parametrize("restarts, state", [(0, "FAILED"), (1, "PENDING")])
def test_a_death_by_the_signal_is_requeued_only_after_a_restart(box, slurm, restarts, state):
    job = Job(box, slurm, f"srun {RANKRUN} --max-restarts 3 puppet.py")
    if restarts:
        job.workers[3].order("exit:42")
        box.workers(8)
    job.end_in(NOTICE_SECS)
    job.assert_final_state(state)


def test_a_signal_during_a_restart_does_not_end_the_chain(box, slurm):
    job = Job(box, slurm, f"srun {RANKRUN} --max-restarts 3 --shutdown-timeout 5m {PUPPET}:TERM")
    failing, *others = job.workers
    failing.order("exit:42")
    for worker in others:
        worker.wait_for_signals("TERM")
    job.end_in(NOTICE_SECS)
    for worker in others:
        worker.wait_for_signals("TERM", "USR1")
    box.forget_workers()
    for worker in others:
        slurm.cluster.host(worker.host).admin(f"kill -KILL {worker.pid}")
    order_all(box.workers(4), "exit:0")
    job.assert_final_state("PENDING")


def test_a_node_that_is_lost_after_the_signal_does_not_end_the_chain(box, slurm):
    job = Job(box, slurm, f"srun {RANKRUN} {PUPPET}")
    job.trigger_checkpoint_signal()
    slurm.cluster.host("node2").admin("pkill -KILL --exact rankrun")
    wait_until(lambda: job.field("Restarts") == "1", "the requeue")


def test_a_failure_before_the_signal_is_not_requeued(box, slurm):
    job = Job(box, slurm, f"srun {RANKRUN} {PUPPET}")
    job.workers[3].order("exit:42")
    job.assert_final_state("FAILED")


@pytest.mark.parametrize("flags, state", [("", "CANCELLED"), ("--signal=TERM", "COMPLETED")])
def test_a_job_cancelled_after_the_signal_is_not_requeued(box, slurm, flags, state):
    job = Job(box, slurm, f"srun {RANKRUN} {PUPPET}:TERM")
    job.trigger_checkpoint_signal()
    slurm.run(f"scancel {flags} {job.id}")
    for worker in job.workers:
        worker.wait_for_signals("USR1", "TERM")
    order_all(job.workers, "exit:0")
    job.assert_final_state(state)


def test_workers_that_run_on_into_the_limit_are_requeued(box, slurm):
    job = Job(box, slurm, f"srun {RANKRUN} {PUPPET}")
    job.trigger_checkpoint_signal()
    job.end_in(1)
    job.assert_final_state("PENDING", output_is_whole=False)


def test_a_one_node_batch_script_gets_its_grace_and_is_requeued_at_the_limit(box, slurm):
    job = Job(box, slurm, f"{RANKRUN} {PUPPET}:TERM; echo done", "-N1 --gpus-per-node=4")
    job.trigger_checkpoint_signal()
    job.end_in(1)
    wait_until(lambda: "TERM" in job.workers[0].signals, "the time limit", 70)
    job.workers[0].order("say:still saving")
    wait_until(lambda: "still saving" in (box / f"batch1.{job.id}.out").read_text(), "the grace")
    job.assert_final_state("PENDING")


def test_a_job_that_slurm_will_not_requeue_is_told_so(box, slurm):
    job = Job(box, slurm, f"srun {RANKRUN} {PUPPET}", f"{TWO_BY_TWO} --no-requeue")
    wait_until(lambda: "sbatch --requeue" in job.err, "the warning")
    job.trigger_checkpoint_signal()
    order_all(job.workers, "exit:0")
    wait_until(lambda: "cannot requeue" in job.err, "Slurm's refusal")


def launcher_with_helper(box, prefix, first_lines):
    """A copy of rankrun whose rankrun-slurm runs these lines of Python first."""
    shutil.copy(prefix / "bin/rankrun", box.dir)
    box.write("rankrun-slurm", f"#!/usr/bin/python3\nimport os, sys\n{first_lines}\n"
                               f"os.execv('{prefix}/libexec/rankrun/rankrun-slurm', sys.argv)")
    return "./rankrun"


def test_the_signal_comes_once_slurmctld_answers_again(box, slurm, prefix):
    outage = box.write("outage", "")
    launcher = launcher_with_helper(
        box, prefix, "if os.path.exists('outage') and sys.argv[1] != 'ready': sys.exit(1)")
    job = Job(box, slurm, f"srun {launcher} --checkpoint-signal USR1@20 --requeue {PUPPET}")
    wait_until(lambda: "may come late" in job.err, "the warning")
    outage.unlink()
    job.trigger_checkpoint_signal()
    outage.touch()
    order_all(job.workers, "exit:0")
    job.assert_final_state("COMPLETED")
    assert job.err.count("may come late") == 1 and "not requeueing" in job.err


@pytest.fixture(scope="module")
def preempting_cluster(scratch):
    with cluster_in(scratch / "preempting-cluster", nodes=2, extra_conf=PREEMPTION) as cluster:
        yield cluster


@pytest.fixture
def preempting(box, preempting_cluster):
    yield Login(box, preempting_cluster)
    preempting_cluster.cancel_jobs()


def test_a_job_is_requeued_once_it_has_used_its_grace(box, preempting):
    job = Job(box, preempting, f"srun rankrun --requeue {PUPPET}:TERM", f"{TWO_BY_TWO} -p gentle")
    preempt(preempting, job)
    wait_until(lambda: "waiting for the workers" in job.err, "the launchers to grow impatient")
    assert job.field("JobState") == "RUNNING"
    order_all(job.workers, "exit:0")
    wait_until(lambda: job.field("Restarts") == "1", "the requeue")
    assert job.err.count("rankrun: requeueing") == 1


def test_a_preempted_job_is_requeued_though_its_workers_are_killed(box, preempting):
    job = Job(box, preempting, f"srun rankrun --requeue {PUPPET}:TERM", f"{TWO_BY_TWO} -p abrupt")
    preempt(preempting, job)
    wait_until(lambda: job.field("Restarts") == "1", "the requeue")
    # A worker that still takes orders has not been cut short by the requeue.
    job.workers[0].order("kill:USR1")
    job.workers[0].wait_for_signals("TERM", "USR1")
    job.assert_final_state("PENDING", output_is_whole=False)


@pytest.mark.parametrize("partition", ["abrupt", "gentle"])
def test_a_one_node_batch_script_saves_and_is_requeued_at_preemption(box, preempting, partition):
    job = Job(box, preempting, f"rankrun --requeue {PUPPET}:TERM; echo done",
              f"-N1 --gpus-per-node=4 -p {partition}")
    preempt(preempting, job)
    job.workers[0].order("kill:USR1")
    job.workers[0].wait_for_signals("TERM", "USR1")
    order_all(job.workers, "exit:0")
    wait_until(lambda: job.field("Restarts") == "1", "the requeue")


def test_slurms_term_may_meet_the_helper_as_it_starts(box, preempting, prefix):
    launcher = launcher_with_helper(box, prefix, "os.kill(os.getpid(), 15)")
    job = Job(box, preempting, f"srun {launcher} --requeue {PUPPET}:TERM",
              f"{TWO_BY_TWO} -p abrupt")
    preempt(preempting, job)
    wait_until(lambda: job.field("Restarts") == "1", "the requeue")


def test_a_job_that_preemption_once_suspended_is_not_requeued_when_it_finishes(box, make_slurm):
    slurm = make_slurm(nodes=1, extra_conf=SUSPENSION)
    job = Job(box, slurm, f"srun rankrun --requeue {PUPPET}", "-c64 --mem=1G", workers=1)
    slurm.run("sbatch -p urgent -c64 --mem=1G --wrap 'sleep 900'")
    wait_until(lambda: job.field("JobState") == "SUSPENDED", "the suspension")
    slurm.run("scancel -p urgent")
    wait_until(lambda: job.field("JobState") == "RUNNING", "the job to resume")
    order_all(job.workers, "exit:0")
    job.assert_final_state("COMPLETED")
