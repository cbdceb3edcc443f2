"""Accelerate and Transformers on a workstation, and Accelerate's config file."""

import json

import pytest

from harness.frameworks import (FRAMEWORK_TIMEOUT_SECS, assert_one_world,
                                assert_straggler_and_hang_are_named, column, outcomes)
from harness.nodes import step_variables
from harness.plan import dry_run

CONFIG = "--config accelerate.yaml"
TWO_MACHINES = """\
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
machine_rank: 1
main_process_ip: head
main_process_port: 1234
num_machines: 2
num_processes: 8
"""
FSDP = """\
distributed_type: FSDP
mixed_precision: bf16
num_processes: 1
fsdp_config:
  fsdp_version: 2
  fsdp_reshard_after_forward: true
  fsdp_transformer_layer_cls_to_wrap: Block
  fsdp_state_dict_type: FULL_STATE_DICT
"""
DEEPSPEED = """\
distributed_type: DEEPSPEED
mixed_precision: fp16
num_processes: 1
deepspeed_config:
  zero_stage: 3
  gradient_accumulation_steps: 4
  offload_optimizer_device: cpu
"""
PRINT_VARIABLES = "import accelerate, json, os\nprint(json.dumps(dict(os.environ)))\n"


def test_cpus_form_one_world_with_the_configs_size_and_precision(box, torch_frameworks):
    box.write("accelerate.yaml", "distributed_type: MULTI_CPU\nuse_cpu: true\n"
                                 "mixed_precision: bf16\nnum_processes: 2\n")
    launcher = box.run(f"rankrun {CONFIG} accelerate_loop.py", timeout=FRAMEWORK_TIMEOUT_SECS)
    records = outcomes(box, "accelerate")
    assert_one_world(records, 2, samples=48)
    assert column(records, "precision") == ["bf16"] * 2
    assert "KMP_AFFINITY" not in records[0]["variables"]
    assert len(launcher.messages) == 1


@pytest.mark.parametrize("config, expected", [
    (FSDP, {"ACCELERATE_USE_FSDP": "true", "FSDP_VERSION": "2",
            "FSDP_TRANSFORMER_CLS_TO_WRAP": "Block", "FSDP_STATE_DICT_TYPE": "FULL_STATE_DICT"}),
    (DEEPSPEED, {"ACCELERATE_USE_DEEPSPEED": "true", "ACCELERATE_DEEPSPEED_ZERO_STAGE": "3",
                 "ACCELERATE_GRADIENT_ACCUMULATION_STEPS": "4",
                 "ACCELERATE_DEEPSPEED_OFFLOAD_OPTIMIZER_DEVICE": "cpu"}),
], ids=["FSDP", "DeepSpeed"])
def test_accelerate_translates_its_settings_but_the_users_win(box, torch_frameworks, config,
                                                              expected):
    box.write("accelerate.yaml", config)
    box.write("show.py", PRINT_VARIABLES)
    found = json.loads(box.run(f"rankrun {CONFIG} show.py", timeout=FRAMEWORK_TIMEOUT_SECS,
                               env={"ACCELERATE_MIXED_PRECISION": "no"}).out)
    assert {name: found.get(name) for name in expected} == expected
    assert found["ACCELERATE_MIXED_PRECISION"] == "no"
    assert found["MASTER_PORT"] != "1" and "PYTHONPATH" not in found


def test_a_config_that_accelerate_refuses_stops_the_job(box, torch_frameworks):
    box.write("accelerate.yaml", "distributed_type: 'NO'\nmixed_precison: bf16\n")
    box.run(f"rankrun {CONFIG} accelerate_loop.py", code=1, timeout=FRAMEWORK_TIMEOUT_SECS).says(
        r"^rankrun: .*Accelerate cannot use /.*/accelerate.yaml.*mixed_precison")


@pytest.mark.parametrize("change, flags, expected", [
    ("", "", {"nnodes": "2", "nproc_per_node": "4", "node_rank": "1", "master_addr": "head",
              "master_port": "1234"}),
    ("", "--node-rank 0 --nproc-per-node 3", {"nnodes": "2", "nproc_per_node": "3",
                                              "node_rank": "0"}),
    ("", "--nnodes 1", {"nnodes": "1", "nproc_per_node": "8", "node_rank": "0"}),
    ("", "--standalone", {"nnodes": "1", "nproc_per_node": "8"}),
    ("rdzv_backend: c10d", "", {"nnodes": "2", "rdzv_endpoint": "head:1234"}),
])
def test_sizes_come_from_the_file_unless_flags_give_them(box, change, flags, expected):
    box.write("accelerate.yaml", f"{TWO_MACHINES}{change}\n")
    plan = dry_run(box, f"{CONFIG} {flags} train.py")
    assert {name: plan[name].value for name in expected} == expected


def test_a_slurm_steps_size_wins(box):
    box.write("accelerate.yaml", TWO_MACHINES)
    plan = dry_run(box, f"{CONFIG} train.py", env=step_variables(2, 3, "node[1-3]"))
    assert [plan[name].value for name in ("nnodes", "nproc_per_node", "node_rank")] == list("312")
    assert "head" not in plan["coordinator"].value


@pytest.mark.parametrize("old, new, message", [
    ("main_process_ip: head", "main_process_ip: null", "accelerate.yaml:6: .*no main_process_ip"),
    ("num_processes: 8", "num_processes: 7", "accelerate.yaml:7: .*2 nodes cannot share"),
    ("num_processes: 8", "num_processes: many", "accelerate.yaml:7: bad value 'many'"),
    ("num_machines: 2", "num_machines: [2]", "accelerate.yaml:6: num_machines takes one"),
])
def test_sizes_that_cannot_work_are_refused(box, old, new, message):
    box.write("accelerate.yaml", TWO_MACHINES.replace(old, new))
    box.run(f"rankrun {CONFIG} train.py", code=2).says(message)


def test_settings_that_cannot_reach_accelerate_get_a_warning(box):
    box.write("accelerate.yaml", FSDP)
    box.run(f"rankrun {CONFIG} --no-probe record.py").says("--no-probe, Accelerate does not get")


def test_a_straggler_and_a_hang_are_named_under_accelerate(box, torch_frameworks):
    assert_straggler_and_hang_are_named(box, "accelerate_loop.py 100000")


def test_a_straggler_and_a_hang_are_named_under_transformers(box, torch_frameworks):
    assert_straggler_and_hang_are_named(
        box, "transformers_train.py 'dict(max_steps=100000, save_steps=100000)'")
