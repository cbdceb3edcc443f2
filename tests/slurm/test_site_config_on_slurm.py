"""The site config in jobs, and beside the plugin's own defaults."""

from harness.jobs import NOTICE_SECS, Job
from harness.waiting import wait_until
from harness.workers import assert_world, order_all, values

CHECKPOINTS = f"launch: {{checkpoint_signal: USR1@{NOTICE_SECS}, requeue: true}}"


def test_the_nodes_read_it_when_rankrun_calls_srun(box, slurm):
    box.write_site_config(
        "launch: {max_restarts: 2, interface: ib9, env: {WHERE: '${SLURMD_NODENAME}'}}")
    slurm.batch("-N2", "rankrun record.py").says("warning: interface is ib9 .* node2 has no such")
    assert_world(box.workers(), 1, 1)
    assert values(box.workers(), "WHERE") == [worker.host for worker in box.workers()]
    assert values(box.workers(), "TORCHELASTIC_MAX_RESTARTS") == ["2"] * 2


def test_the_plugins_flags_win(box, spank):
    box.write_site_config("launch: {max_restarts: 2, interface: 10.77.0.0/24}")
    spank.configure("flags=--max-restarts=1")
    spank.run("srun -N2 --rankrun=--dry-run true").prints(
        "^max_restarts +1 +from plugstack.conf", "^interface +10.77.0.0/24 +from .*site.yaml:1")


def test_a_script_that_handles_the_signal_is_requeued(box, slurm):
    box.write_site_config(CHECKPOINTS)
    job = Job(box, slurm, "rankrun puppet.py count:USR1")
    job.trigger_checkpoint_signal()
    order_all(job.workers, "exit:0")
    job.assert_final_state("PENDING")


def test_any_other_script_is_neither_killed_nor_requeued(box, slurm):
    box.write_site_config(CHECKPOINTS)
    job = Job(box, slurm, "rankrun puppet.py")
    job.end_in(NOTICE_SECS)
    wait_until(lambda: "no handler for SIGUSR1" in job.err, "the signal to be due")
    order_all(job.workers, "exit:0")
    job.assert_final_state("COMPLETED")


def test_separate_runs_in_a_step_do_without_the_requeue(box, slurm):
    box.write_site_config(CHECKPOINTS)
    step = slurm.run("srun -N2 rankrun --standalone --dry-run record.py")
    assert "checkpoint_signal" in step.out and "requeue" not in step.out
