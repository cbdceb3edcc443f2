"""Where each value comes from, without a cluster."""

import os
import shutil

import pytest

from harness.nodes import step_variables
from harness.plan import dry_run
from harness.workers import assert_world, values

MODELS = "models:\n  - kind: GNN_XGBoost\n    gpu: multi\n    num_gpus: 4\n"
LAUNCH = MODELS + "launch:\n  nproc_per_node: 5\n"


@pytest.mark.parametrize("flags, env, config, count, source", [
    ("--nproc-per-node 8", {"PET_NPROC_PER_NODE": "7", "NPROC": "6"}, LAUNCH,
     8, "--nproc-per-node"),
    ("", {"PET_NPROC_PER_NODE": "7", "NPROC": "6"}, LAUNCH, 7, "PET_NPROC_PER_NODE"),
    ("", {"NPROC": "6"}, LAUNCH, 6, "NPROC"),
    ("", {}, LAUNCH, 5, "c.yaml:6"),
    ("", {}, MODELS, 4, "c.yaml:4"),
], ids=["flag", "PET", "NPROC", "launch", "models"])
def test_the_first_source_gives_the_worker_count(box, flags, env, config, count, source):
    box.write("c.yaml", config)
    arguments = f"--config c.yaml {flags} record.py"
    plan = dry_run(box, arguments, env=env)
    assert plan["nproc_per_node"] == (str(count), f"from {source}")
    assert not box.workers()
    box.run(f"rankrun {arguments}", env=env)
    assert_world(box.workers(), count)


def test_one_worker_is_the_default(box):
    box.run("rankrun record.py")
    assert_world(box.workers(), 1)


def test_launch_takes_flags_a_command_and_variables(box):
    box.write("c.yaml", """\
launch:
  nproc-per-node: 2
  max_restarts: 3
  role: reader
  virtual_local_rank: true
  command: [record.py, --config, c.yaml]
  env:
    NCCL_DEBUG: INFO
""")
    box.run("rankrun --config c.yaml --role trainer")
    worker = box.workers(2)[1]
    assert worker.args == ["--config", "c.yaml"]
    assert worker["TORCHELASTIC_MAX_RESTARTS"] == "3"
    assert worker["ROLE_NAME"] == "trainer"
    assert worker["LOCAL_RANK"] == "0"
    assert worker["NCCL_DEBUG"] == "INFO"


def test_a_typed_command_replaces_that_of_the_config(box):
    box.write("c.yaml", "launch:\n  command: [absent.py, old]\n")
    box.run("rankrun --config c.yaml record.py new")
    assert box.workers(1)[0].args == ["new"]


def test_the_rest_of_a_trainers_config_is_not_read(box):
    box.write("c.yaml", """\
base: &base {rate: 1e-3, nnodes: many}
optimizer: !!python/name:torch.optim.SGD
training: {<<: *base, layers: [[1, 2], {a: ~}]}
models:
  - {gpu: multi, num_gpus: 2, other: [x]}
  - {gpu: multi, num_gpus: 7}
""")
    box.run("rankrun --config c.yaml record.py")
    assert_world(box.workers(), 2)


def fake_python(box, path):
    return box.write(path, f'#!/bin/sh\necho {path} "$@"\n')


def test_the_interpreter_is_the_first_on_the_path(box):
    fake_python(box, "first/python3")
    fake_python(box, "second/python")
    path = f"{box / 'first'}:{box / 'second'}:{box.env['PATH']}"
    launcher = box.run("rankrun record.py x", env={"PATH": path})
    assert launcher.out == "first/python3 -u record.py x\n"


def test_python_exec_names_the_interpreter(box):
    python = fake_python(box, "my env/python")
    launcher = box.run("rankrun -m train x", env={"PYTHON_EXEC": str(python)})
    assert launcher.out == "my env/python -u -m train x\n"


def install_in(box, prefix, folder, *marks):
    """Makes a prefix with a rankrun, a Python and these files."""
    fake_python(box, f"{folder}/bin/python")
    shutil.copy(prefix / "bin/rankrun", box / folder / "bin")
    for mark in marks:
        box.write(f"{folder}/{mark}", "")


@pytest.mark.parametrize("marks, chosen", [
    (["pyvenv.cfg"], "own/bin"), (["conda-meta/history"], "own/bin"), ([], "on-path"),
    (["pyvenv.cfg", "pipx_metadata.json"], "on-path"),
    (["pyvenv.cfg", "uv-receipt.toml"], "on-path"),
], ids=["venv", "conda", "plain prefix", "pipx", "uv tool"])
def test_only_a_rankrun_in_an_environment_uses_the_python_beside_it(box, prefix, marks, chosen):
    install_in(box, prefix, "own", *marks)
    fake_python(box, "on-path/python")
    launcher = box.run("own/bin/rankrun record.py", env={"PATH": f"{box.dir}/on-path:/usr/bin"})
    assert launcher.out == f"{chosen}/python -u record.py\n"


def test_python_exec_wins_over_the_environments_python(box, prefix):
    install_in(box, prefix, "own", "pyvenv.cfg")
    env = {"PYTHON_EXEC": str(fake_python(box, "chosen/python"))}
    assert box.run("own/bin/rankrun record.py", env=env).out == "chosen/python -u record.py\n"


def test_no_python_is_needed_for_other_programs(box, prefix):
    launcher = box.run("/usr/bin/env PATH=/nowhere "
                       f"{prefix}/bin/rankrun --no-python /bin/echo $local_rank")
    assert launcher.out == "0\n"


def test_cpu_counts_the_affinity_mask(box):
    cpu = min(os.sched_getaffinity(0))
    box.run(f"taskset -c {cpu} rankrun --nproc-per-node cpu record.py")
    assert_world(box.workers(), 1)


def test_a_nested_launcher_runs_in_its_workers_place(box):
    box.run("rankrun --nproc-per-node 2 --no-python rankrun record.py",
            env={"NPROC": "3"})
    assert_world(box.workers(), 2)


def test_a_nested_launcher_with_a_size_makes_its_own_run(box):
    box.run("rankrun --rdzv-id outer --master-port 29517 "
            "--no-python rankrun --nproc-per-node 2 record.py")
    assert_world(box.workers(), 2)
    assert "29517" not in values(box.workers(), "MASTER_PORT")


def test_the_torchrun_link_takes_no_size_from_nproc_or_slurm(box, prefix):
    box.run(f"{prefix}/libexec/rankrun/torchrun/torchrun record.py", env={
        "NPROC": "3", "SLURM_JOB_ID": "7", "SLURM_NNODES": "2",
        "SLURM_JOB_NUM_NODES": "2", "SLURM_NODEID": "0", "SLURM_GPUS_ON_NODE": "4"})
    assert_world(box.workers(), 1)


def test_the_torchrun_link_prefers_the_python_beside_it(box, prefix):
    fake_python(box, "venv/python")
    (box / "venv/torchrun").symlink_to(prefix / "bin/rankrun")
    assert box.run("venv/torchrun record.py").out == "venv/python -u record.py\n"


def test_the_torchrun_link_is_not_on_the_path_until_asked_for(prefix):
    assert not (prefix / "bin/torchrun").exists()


@pytest.mark.parametrize("program", ["rankrun", "rendezvousd"])
def test_version_and_help(box, program):
    box.run(f"{program} --version").prints(r"\d+\.\d+\.\d+")
    box.run(f"{program} --help").prints("--token-file")


@pytest.mark.parametrize("config, fact", [
    ("launch:\nnproc_per_node: 2\n", "indented"), ("lauch:\n  nproc_per_node: 2\n", "launch:"),
    ("models:\n  - gpu: multi\n    num_gpu: 2\n", "num_gpus")])
def test_a_config_that_has_no_effect_gets_a_warning(box, config, fact):
    box.write("c.yaml", config)
    box.run("rankrun --config c.yaml record.py").says(f"warning: c.yaml.*{fact}")


def test_a_tilde_in_a_path_is_the_home_folder(box):
    box.write("c.yaml", "launch:\n  log_dir: ~/logs\n")
    box.run("rankrun --config=~/c.yaml --report=~/r.json record.py")
    assert (box / "logs").is_dir() and box.json("r.json") and not (box / "~").exists()


def test_a_misspelled_flag_gets_a_suggestion(box):
    box.run("rankrun --nprocs 2 record.py", code=2).says("mean --nproc-per-node")


@pytest.mark.parametrize("name, value", [
    ("TORCHELASTIC_ENABLE_FILE_TIMER", "1"), ("TORCHELASTIC_HEALTH_CHECK_PORT", "8080")])
def test_a_variable_of_torchruns_that_has_no_effect_gets_a_warning(box, name, value):
    box.run("rankrun record.py", env={name: value}).says(f"warning: {name}")


def test_slurms_gpus_overrule_a_single_model_with_a_warning(box):
    box.write("c.yaml", "models:\n  - gpu: single\n")
    env = {**step_variables(0, 1, "localhost"), "SLURM_GPUS_ON_NODE": "2"}
    box.run("rankrun --config c.yaml record.py", env=env).says("warning: c.yaml.*NPROC=1")
    assert_world(box.workers(), 2)


def test_a_dry_run_shows_the_share_of_one_task_among_several(box):
    plan = dry_run(box, env={
        **step_variables(0, 1, "localhost"), "SLURM_GPUS_ON_NODE": "4", "SLURM_LOCALID": "1",
        "SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_TASKS_PER_NODE": "2"})
    assert plan["workers_of_this_task"].value == "2, from local rank 2"


@pytest.mark.parametrize("flags", [
    """--rdzv-backend c10d --rdzv-conf="'join_timeout=5,last_call_timeout=1,timeout=5'" """,
    "--standalone --rdzv-conf timeout=soon",
    "--rdzv-backend c10d --rdzv-conf join_timeout=soon,join_timeout=5",
    "--master-port 0 --rdzv-conf is_host=maybe,store_type=file,read_timeout=0,close_timeout=x",
])
def test_an_rdzv_conf_value_that_torchrun_does_not_read_is_not_checked(box, flags):
    assert len(box.run(f"rankrun {flags} record.py").messages) == 1
    assert_world(box.workers(), 1)


def test_a_static_run_takes_c10ds_timeouts_and_warns_of_a_bad_one(box):
    plan = dry_run(box, "--nnodes 2 --rdzv-conf join_timeout=7,keep_alive_interval=2 train.py")
    assert (plan["join_timeout"].value, plan["node_timeout"].value) == ("7s", "6s")
    flags = "--master-port 0 --rdzv-conf timeout=9,join_timeout=soon"
    assert dry_run(box, f"{flags} train.py")["join_timeout"].value == "9s"
    box.run(f"rankrun {flags} record.py").says("join_timeout=soon.*ignored")
