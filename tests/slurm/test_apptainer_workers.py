"""Workers whose program is apptainer keep their variables and the probe."""

import json
import shutil

import pytest

from harness.workers import assert_world, values

RUN = "srun rankrun --no-python"
ODD_TEXT = "a $HOME `id` \\\" 'b' \\\\ \\$c \\"


@pytest.mark.parametrize("command, flags", [
    ("apptainer exec", "--contain"),
    ("apptainer exec", "--containall"),
    ("apptainer --quiet exec", "--compat"),
    ("apptainer exec", "-eB /var/tmp --env PYTHONPATH=/mine"),
    ("apptainer exec", "--no-mount tmp --no-eval"),
    ("apptainer run", "--cleanenv"),
    ("singularity exec", "-C")])
def test_the_variables_and_the_exception_get_through(box, slurm, image, command, flags):
    step = slurm.start("srun -N2 --gpus-per-node=2 rankrun --no-python "
                       f"{image.apptainer(flags, command)} python puppet.py progress exit_on:TERM")
    workers = box.workers(4)
    assert_world(workers, 2, 2)
    assert values(workers, "CUDA_VISIBLE_DEVICES") == ["0,1"] * 4
    assert values(workers, "OMP_NUM_THREADS") == ["1"] * 4
    assert not [name for name in workers[0].env if name.startswith("RANKRUN_DEFAULT")]
    assert step.err.splitlines() == step.messages
    workers[3].order("fail:boom")
    step.exits(1).says("rank 3 .* failed first", r"^rankrun: .*puppet.py:\d+: ValueError: boom")


def test_a_hang_is_ended_and_located_under_the_plugin(spank, image):
    spank.run(f"srun --rankrun=--hang-timeout=1 {image.apptainer('--containall')} "
              "python puppet.py progress sleep_long", code=124).says("is in sleep_long, puppet.py")


def test_the_error_file_lands_in_the_log_folder(box, slurm, image):
    box.write("w.sh", 'echo \'{"message": "from inside"}\' >"$TORCHELASTIC_ERROR_FILE"; exit 3')
    slurm.run(f"srun rankrun --log-dir logs --no-python {image.apptainer('-C')} sh w.sh",
              code=3).says("from inside")
    assert len(list(box.dir.glob("logs/*/attempt_0/0/error.json"))) == 1


@pytest.mark.parametrize("flags, of_image, expected", [
    ("", None, "/host"),
    ("", "/image", "/image"),
    ("--cleanenv", None, None),
    ("--compat", "/image", "/image"),
    ("--env PYTHONPATH=/mine", "/image", "/mine")])
def test_pythonpath_is_what_it_would_be_without_rankrun(
        box, slurm, image, flags, of_image, expected):
    if of_image:
        image.set_environment(f"export PYTHONPATH={of_image}\n")
    slurm.run(f"{RUN} {image.apptainer(flags)} python -c 'import rankrun, record; record.record()'",
              env={"PYTHONPATH": "/host"})
    assert values(box.workers(), "PYTHONPATH") == [expected]


@pytest.mark.parametrize("flags", ["--cleanenv", "--cleanenv --no-eval"])
def test_the_images_and_the_users_variables_take_precedence(box, slurm, image, flags):
    image.set_environment("export OMP_NUM_THREADS=7\n")
    box.write("c.yaml", json.dumps({"launch": {"role": ODD_TEXT, "env": {
        "ODD": ODD_TEXT.replace("$", "$$"), "CHOSEN": "config", "PYTHONPATH": "/config"}}}))
    slurm.run("srun rankrun --config c.yaml --nproc-per-node 2 --no-python "
              f"{image.apptainer(flags + ' --env CHOSEN=flag,MASTER_PORT=1')} python record.py",
              env={"APPTAINERENV_MASTER_ADDR": "mine", "UNRELATED": "1"})
    env = box.workers(2)[0].env
    assert env.items() >= {
        "ODD": ODD_TEXT, "ROLE_NAME": ODD_TEXT, "CHOSEN": "flag", "PYTHONPATH": "/config",
        "OMP_NUM_THREADS": "7", "MASTER_PORT": "1", "MASTER_ADDR": "mine"}.items()
    assert "UNRELATED" not in env


def test_the_users_binds_and_variables_for_flags_stay(box, slurm, image):
    box.write("data/file", "bound")
    slurm.run(f"{RUN} {image.apptainer()} sh -c 'echo $RANK $(cat /tmp/file)'", env={
        "APPTAINER_BIND": f"{box / 'data'}:/tmp", "APPTAINER_CLEANENV": "1"}).prints("^0 bound$")


def test_a_writable_image_gets_the_variables_without_binds(box, slurm, image):
    slurm.run(f"srun -N2 rankrun --no-python {image.apptainer('-ew --no-home')} python record.py")
    assert_world(box.workers(), 1, 1)


def test_no_probe_runs_where_apptainer_can_make_no_mount_point(box, slurm, image):
    box.write("site.conf", "enable overlay = no\nenable underlay = no\n")
    container = image.apptainer("-e --no-home", "apptainer --config site.conf exec")
    slurm.run(f"srun -N2 rankrun --no-probe --no-python {container} python record.py")
    assert_world(box.workers(), 1, 1)


def test_a_folder_without_apptainers_files_keeps_env(box, slurm, image):
    shutil.rmtree(image.dir / ".singularity.d")
    (image.dir / "usr/bin/sh").unlink()
    slurm.run(f"{RUN} {image.apptainer('-e --env MINE=1')} "
              "python -c 'import rankrun, record; record.record()'")
    assert box.workers(1)[0].env.items() >= {"RANK": "0", "MINE": "1"}.items()


def test_without_the_probe_a_hang_timeout_is_not_silent(slurm, image):
    slurm.run(f"srun rankrun --hang-timeout 1h --no-python {image.apptainer('-C')} "
              "python -I -c 'import time; time.sleep(1)'").says("does not cover rank 0")


def test_each_shard_gets_its_item(box, slurm, image):
    slurm.run(f"srun rankrun --shards 2 --no-python {image.apptainer('-e')} python record.py")
    assert sorted(values(box.workers(), "RANKRUN_SHARD_ITEM")) == ["0", "1"]


def test_an_entrypoints_rankrun_is_a_worker_already(box, slurm, image):
    slurm.run(f"srun -N2 rankrun --no-python {image.apptainer('-C')} rankrun record.py")
    assert_world(box.workers(), 1, 1)


@pytest.mark.parametrize("flags", ["", "--no-probe"])
def test_ranks_that_an_image_defines_do_not_split_the_run(box, slurm, image, flags):
    image.set_environment("export RANK=0 WORLD_SIZE=1 MASTER_ADDR=localhost\n")
    slurm.run(f"srun -N2 rankrun {flags} --no-python {image.apptainer()} python record.py")
    assert_world(box.workers(), 1, 1)
    assert values(box.workers(), "MASTER_ADDR") == ["10.77.0.1"] * 2
