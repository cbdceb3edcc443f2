"""Asking Slurm where rankrun-slurm is missing, as in a container or after pip install."""

import json
import shutil
import time

import pytest

from harness.jobs import NOTICE_SECS, PREEMPTION, TWO_BY_TWO, Job, preempt
from harness.waiting import wait_until
from harness.workers import order_all

FLAGS = f"--checkpoint-signal USR1@{NOTICE_SECS} --requeue"
PUPPET = "puppet.py count:USR1:TERM"
LOADER_ERROR = "libslurm.so.99: cannot open shared object file"


@pytest.fixture
def launcher(box, prefix):
    """A rankrun whose helper does not start in a step. ./no-slurm hides scontrol too."""
    shutil.copy(prefix / "bin/rankrun", box.dir)
    box.write("rankrun-slurm", f"""#!/bin/sh
        [ -n "$SLURM_STEP_ID" ] || exec {prefix}/libexec/rankrun/rankrun-slurm "$@"
        echo '{LOADER_ERROR}' >&2; exit 127""")
    box.write("no-slurm", "#!/bin/sh\nunset SLURM_JOB_END_TIME\n"
                          'PATH=/none PYTHON_EXEC=/usr/bin/python3 exec "$@"')
    return "./rankrun"


@pytest.mark.parametrize("header", [TWO_BY_TWO, "-N1 --gpus-per-node=2 : -N1 --gpus-per-node=2"],
                         ids=["plain", "heterogeneous"])
def test_scontrol_tells_the_limit_and_requeues(box, slurm, launcher, header):
    job = Job(box, slurm, f"{launcher} {FLAGS} {PUPPET}", header)
    job.trigger_checkpoint_signal()
    order_all(job.workers, "exit:0")
    job.assert_final_state("PENDING")


def test_scontrol_requeues_only_its_own_element_of_an_array(box, slurm, launcher):
    slurm.start_batch("--array=0-1 --time=10", f"srun {launcher} {FLAGS} {PUPPET}")
    workers = {worker["SLURM_JOB_ID"]: worker for worker in box.workers(2)}
    array = next(iter(workers.values()))["SLURM_ARRAY_JOB_ID"]
    own, admin = workers.pop(array), slurm.cluster.login.admin
    admin(f"scontrol update job {array}_{own['SLURM_ARRAY_TASK_ID']} EndTime=now+{NOTICE_SECS}")
    own.wait_for_signals("USR1")
    own.order("exit:0")
    wait_until(lambda: sorted(admin("squeue -h -o %T").split()) == ["PENDING", "RUNNING"],
               "one of the two to be requeued")
    assert [worker.signals for worker in workers.values()] == [[]]


def test_scontrol_tells_scancel_from_the_time_limit(box, slurm, launcher):
    cancelled = Job(box, slurm, f"srun {launcher} {FLAGS} {PUPPET}")
    cancelled.trigger_checkpoint_signal()
    slurm.run(f"scancel {cancelled.id}")
    cancelled.assert_final_state("CANCELLED")

    box.forget_workers()
    timed_out = Job(box, slurm, f"srun {launcher} {FLAGS} {PUPPET}")
    timed_out.trigger_checkpoint_signal()
    timed_out.end_in(1)
    timed_out.assert_final_state("PENDING", output_is_whole=False)


def test_scontrol_tells_a_preemption(box, make_slurm, launcher):
    slurm = make_slurm(nodes=2, extra_conf=PREEMPTION)
    job = Job(box, slurm, f"srun {launcher} --requeue {PUPPET}", f"{TWO_BY_TWO} -p abrupt")
    preempt(slurm, job)
    wait_until(lambda: job.field("Restarts") == "1", "the requeue")


def test_the_rankrun_that_called_srun_asks_slurm_for_its_step(box, slurm, launcher):
    box.write("prolog", "#!/bin/sh\necho export PATH=/none\necho unset SLURM_JOB_END_TIME\n")
    job = Job(box, slurm, "export SLURM_TASK_PROLOG=$PWD/prolog PYTHON_EXEC=/usr/bin/python3\n"
                          f"{launcher} {FLAGS} {PUPPET}")
    assert job.workers[0]["PATH"] == "/none"
    job.trigger_checkpoint_signal()
    order_all(job.workers, "exit:0")
    job.assert_final_state("PENDING")


def test_the_variable_tells_the_limit(box, slurm, launcher):
    end = int(time.time()) + 60
    slurm.start(f"srun -N2 ./no-slurm /usr/bin/env SLURM_JOB_END_TIME={end} "
                f"{launcher} --checkpoint-signal USR1@52 {PUPPET}")
    for worker in box.workers(2):
        worker.wait_for_signals("USR1")
    assert end - time.time() <= 54


@pytest.mark.parametrize("step", ["-N2 {}", "-N1 {0} : -N1 {0}"], ids=["plain", "heterogeneous"])
def test_the_plugin_tells_the_limit(box, spank, launcher, step):
    box.write("inside", "#!/bin/sh\n"
                        f'PATH=/none exec {box / launcher} "$@"')
    spank.start("srun --time=1 --rankrun='--checkpoint-signal USR1@50' "
                + step.format(f"/usr/bin/python3 {PUPPET}"),
                env={"SLURM_RANKRUN_LAUNCHER": str(box / "inside")})
    for worker in box.workers(2):
        worker.wait_for_signals("USR1")


@pytest.fixture
def scontrol_only(box, prefix):
    """Makes ./rankrun and ./rankctl, whose helper never starts."""
    for name in "rankrun", "rankctl":
        shutil.copy(prefix / "bin" / name, box.dir)
    box.write("rankrun-slurm", "#!/bin/sh\nexit 127\n")


def test_scontrol_finds_a_jobs_steps(box, slurm, scontrol_only):
    step = "srun --nodes=1 --ntasks=1 --nodelist=node{} ./rankrun puppet.py &"
    slurm.start_batch("--nodes=2 --nodelist=node[1-2]", f"{step.format(1)}\n{step.format(2)}\nwait")
    job = box.workers(2)[0]["SLURM_JOB_ID"]
    slurm.run(f"./rankctl list --job {job}").prints(rf"^{job}\.0 ", rf"^{job}\.1 ")
    assert f"{job}.0" not in slurm.run(f"./rankctl list --job {job}.1").out
    slurm.run("./rankctl status --job 99999", code=1).says("no running step of job 99999")


@pytest.mark.parametrize("header", ["--array=0-1", "-N1 : -N1"], ids=["array", "heterogeneous"])
def test_scontrol_finds_the_steps_of_a_job_with_parts(box, slurm, scontrol_only, header):
    slurm.start_batch(header, "./rankrun puppet.py")
    for run in {worker["TORCHELASTIC_RUN_ID"] for worker in box.workers(2)}:
        listed = slurm.run(f"./rankctl list --json --job {run.split('.')[0]}").out
        assert [each["run_id"] for each in json.loads(listed)] == [run]


def test_scontrol_tells_the_plugins_ports(box, spank, scontrol_only):
    spank.configure("ports=31000-31099")
    spank.start("srun -N2 --rankrun python3 puppet.py")
    job = box.workers(2)[0]["SLURM_JOB_ID"]
    spank.run(f"./rankctl status --job {job}").prints(rf"{job}\.0")


def test_scontrol_tells_addresses_where_node_names_do_not_resolve(box, make_slurm, scontrol_only):
    slurm = make_slurm(nodes=3, switches=["SLURM_LAB_ALIAS"])
    slurm.start("srun -N2 -w node[2-3] ./rankrun puppet.py")
    job = box.workers(2)[0]["SLURM_JOB_ID"]
    slurm.run(f"./rankctl status --job {job}").prints(rf"{job}\.0")


@pytest.mark.parametrize("header, warnings", [("", 1), ("#SBATCH --no-kill\n", 0)])
def test_scontrol_shows_whether_a_script_has_no_kill(slurm, scontrol_only, header, warnings):
    job = slurm.batch("-N2", f"{header}./rankrun --spares 1 record.py")
    assert job.err.count("#SBATCH --no-kill") == warnings


def test_scontrol_finds_an_element_of_an_array_and_a_component(box, slurm, scontrol_only):
    slurm.start_batch("--array=0-1", "srun rankrun puppet.py")
    slurm.start_batch("-N1 : -N1", "srun --het-group=1 rankrun puppet.py")
    for worker in box.workers(3):
        name = ("{SLURM_ARRAY_JOB_ID}_{SLURM_ARRAY_TASK_ID}" if "SLURM_ARRAY_JOB_ID" in worker.env
                else "{SLURM_JOB_ID_HET_GROUP_0}+1").format_map(worker)
        status = json.loads(slurm.run(f"./rankctl status --json --job {name}").out)
        assert status["run_id"] == worker["TORCHELASTIC_RUN_ID"]


def test_rankctl_says_that_it_cannot_ask_slurm(box, slurm, prefix, launcher):
    shutil.copy(prefix / "bin/rankctl", box.dir)
    slurm.run("srun ./no-slurm ./rankctl status --job 1", code=1).says(
        f"scontrol.*--endpoint.*{LOADER_ERROR}")


@pytest.mark.parametrize("variables, flag, cure", [
    ("", "--checkpoint-signal=USR1@5m", "SLURM_JOB_END_TIME"),
    ("SLURM_JOB_END_TIME=1000", "--checkpoint-signal=USR1@5m", "SLURM_JOB_END_TIME"),
    ("SLURM_JOB_END_TIME=9999999999", "--requeue", "scontrol"),
], ids=["no limit", "a limit in the past", "requeue"])
def test_with_no_way_to_ask_slurm_the_fix_and_the_helpers_error_are_shown(
        box, slurm, launcher, variables, flag, cure):
    step = slurm.run(f"srun -N2 ./no-slurm /usr/bin/env {variables} {launcher} {flag} record.py",
                     code=2)
    step.says(f"{cure}.*{LOADER_ERROR}")
    assert not box.workers()
