"""A real DDP job saves before its time limit, is requeued, and resumes."""

import re
import sysconfig

import pytest

from harness.jobs import NOTICE_SECS
from harness.programs import build_library
from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.sandbox import SOURCE
from harness.waiting import wait_until
from harness.workers import assert_world, order_all

LIBRARIES = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
FLAGS = f"--checkpoint-signal USR1@{NOTICE_SECS} --requeue"
# The job would never finish before its requeue, and runs 10 steps after it.
TRAIN = "resumable.py --save-every 1000000 --steps $(cat steps)"


def save_requeue_and_resume(box, slurm, header, body):
    box.copy_examples()
    box.write("steps", "1000000000")
    slurm.start_batch(f"--time=10 --open-mode=append {header}", body)
    admin = slurm.cluster.login.admin

    def output():
        return "".join(path.read_text() for path in box.dir.glob("batch1.*.out"))

    def state():
        return admin(f"squeue --noheader --states=all --jobs={job} --format=%T").strip()

    wait_until(lambda: "starting at step 0" in output(), "the first step", TORCH_TIMEOUT_SECS)
    job = next(box.dir.glob("batch1.*.out")).name.split(".")[1]
    admin(f"scontrol update job {job} EndTime=now+{NOTICE_SECS}")
    wait_until(lambda: state() == "PENDING", "the requeue")
    saved = int(re.search(r"saved step (\d+)", output())[1])
    box.write("steps", str(saved + 10))
    admin(f"scontrol update job {job} StartTime=now+2 TimeLimit=10")
    wait_until(lambda: state() == "COMPLETED", "the second life", TORCH_TIMEOUT_SECS)
    assert output().splitlines() == [
        "starting at step 0", f"saved step {saved}",
        f"starting at step {saved}", f"saved step {saved + 10}"]


@pytest.mark.parametrize("header, start", [
    ("-N2", "srun sh -c '\"$@\"; true' sh"), ("-N1 --gpus-per-node=2", ""),
], ids=["under a shell", "one node"])
def test_without_a_container(box, slurm, new_torch, header, start):
    save_requeue_and_resume(box, slurm, header, f"{start} rankrun {FLAGS} {TRAIN}")


def test_with_each_worker_in_apptainer(box, slurm, image, new_torch):
    container = image.apptainer("--cleanenv --contain", torch=True)
    save_requeue_and_resume(box, slurm, "-N2",
                            f"srun rankrun {FLAGS} --no-python {container} python {TRAIN}")


def test_with_rankrun_in_apptainer_and_slurms_commands_bound_in(box, slurm, image, new_torch):
    binds = f"/usr/bin/scontrol,{LIBRARIES},/etc/passwd,/run/munge,{slurm.cluster.dir}"
    container = image.apptainer(f"--contain --bind {binds} --env SLURM_CONF=$SLURM_CONF",
                                torch=True)
    save_requeue_and_resume(box, slurm, "-N2", f"srun {container} rankrun {FLAGS} {TRAIN}")


@pytest.fixture
def pyxis(box, spank, prefix, static_launcher):
    """The admin's guide's set-up. Its containers have nothing of Slurm's."""
    plugin = build_library(SOURCE / "tests/slurm/spank_container.c", box.dir.parent)
    empty = box.write("empty/.keep", "").parent
    spank.configure(after=[f"{plugin} {static_launcher}:{prefix}/bin/rankrun "
                           f"{empty}:{prefix}/libexec /dev/null:/usr/bin/scontrol"])
    return spank


def test_in_a_plugins_container_with_the_scripts_rankrun_outside(box, pyxis, new_torch):
    save_requeue_and_resume(box, pyxis, "-N2", f"IN_CONTAINER=1 rankrun {FLAGS} {TRAIN}")


@pytest.mark.parametrize("env, flags", [({"IN_CONTAINER": "1"}, ""), ({}, "--requeue")],
                         ids=["container", "none"])
def test_the_owner_can_watch_a_job_under_the_set_up_for_pyxis(box, pyxis, env, flags):
    step = pyxis.start(f"srun -N2 --time=10 --rankrun='--checkpoint-signal USR1@1m {flags}' "
                       "/usr/bin/python3 puppet.py", env=env)
    workers = box.workers(2)
    assert_world(workers, 1, 1)
    pyxis.run(f"rankctl status --job {workers[0]['SLURM_JOB_ID']}").prints("2 ranks on 2 nodes")
    order_all(workers, "exit:0")
    step.exits(0)
