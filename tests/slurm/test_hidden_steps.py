"""A launcher in a container that hides the variables of its step."""

import pytest

from harness.isolation import require_root
from harness.workers import assert_world, values

REFUSAL = "SLURM_JOB_ID is not set.*each task would train alone"


@pytest.mark.parametrize("runtime, flags", [
    ("apptainer", "--cleanenv"), ("apptainer", "--containall"),
    ("charliecloud", "--unset-env=SLURM*")])
def test_the_launcher_refuses_to_train_alone(box, slurm, image, runtime, flags):
    slurm.run(f"srun -N2 {getattr(image, runtime)(flags)} rankrun record.py", code=2).says(REFUSAL)
    assert box.workers() == []


def show_cgroup(box, path):
    """A command prefix under which /proc holds only this cgroup, and no ancestor."""
    box.write("cgroup", f"1:cpu:/\n0::{path}\n")
    return ["unshare", "--mount", "sh", "-ec",
            'mount -t tmpfs proc /proc; mkdir /proc/self; cp cgroup /proc/self; exec "$@"', "sh"]


@pytest.mark.parametrize("path, code", [
    ("/system.slice/slurmstepd.scope/job_7/step_0/user/task_0", 2),
    ("/system.slice/node1_slurmstepd.scope/sEKNKTV3WPV500/step_12/user/task_0", 2),
    ("/system.slice/slurmstepd.scope/job_7/step_extern/user/task_special", 0),
    ("/slurm/uid_1000/job_7/step_4294967294", 0),
    ("/pipeline/step_1", 0)])
def test_other_layouts_of_cgroups(box, path, code):
    require_root("a mount namespace")
    box.run("rankrun --no-python true", code=code, under=show_cgroup(box, path),
            env={"APPTAINER_CONTAINER": "x.sif"})


def test_without_cgroups_the_launcher_finds_slurmstepd(box, slurm, image):
    # A new cgroup namespace shows every path as /.
    container = f"unshare --map-current-user --cgroup {image.charliecloud('--unset-env=SLURM*')}"
    slurm.run(f"srun {container} rankrun record.py", code=2).says(REFUSAL)
    slurm.batch("", f"set -f; {container} rankrun record.py")


def test_passing_the_variables_in_makes_one_run(box, slurm, image):
    box.write("with-slurm.sh", """#!/bin/bash
for name in ${!SLURM@} CUDA_VISIBLE_DEVICES; do
    [[ -v $name ]] && export "APPTAINERENV_$name=${!name}"
done
exec "$@"
""")
    slurm.run(f"srun -N2 --gpus-per-node=2 ./with-slurm.sh {image.apptainer('-C')} "
              "rankrun record.py")
    assert_world(box.workers(), 2, 2)


@pytest.mark.parametrize("launcher", [
    "rankrun --standalone", "rankrun --nnodes=1", "./torchrun",
    "rankrun --rdzv-backend c10d --rdzv-endpoint localhost:0"])
def test_separate_runs_can_be_asked_for(box, slurm, image, launcher):
    (box / "torchrun").symlink_to("/usr/local/bin/rankrun")
    slurm.run(f"srun -N2 {image.apptainer('-e')} {launcher} record.py")
    assert values(box.workers(), "WORLD_SIZE") == ["1", "1"]


def test_a_batch_script_and_a_terminal_have_one_launcher(box, slurm, image):
    command = f"{image.apptainer('-C')} rankrun record.py"
    slurm.batch("", command).says("warning: .*uses only node1.*srun rankrun")
    slurm.run(["script", "--quiet", "--return", "--command", f"srun --pty {command}", "/dev/null"])
    assert values(box.workers(), "WORLD_SIZE") == ["1", "1"]
