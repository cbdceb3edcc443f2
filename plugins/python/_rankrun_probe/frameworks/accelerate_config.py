"""Set the variables that "accelerate launch" would set for a config file.

We run that command's own code up to the point at which it would start processes.
"""
import importlib
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# We only want the variables that `accelerate launch` would set. rankrun decides the sizes, so
# these are placeholders. They describe the second of two machines, because on the first one
# Accelerate would open a port.
SIZE_FLAGS = [
    "--num_processes=2", "--num_machines=2", "--machine_rank=1", "--main_process_ip=localhost",
    "--main_process_port=1", "--num_cpu_threads_per_process=1",
    "--deepspeed_multinode_launcher=standard"]
# These stay as rankrun has set them. KMP_AFFINITY would bind all workers to the same cores.
LEFT_OUT = ("MASTER_", "OMP_", "KMP_", "PYTHONPATH")


def translate(path: str) -> "dict[str, str]":
    launch: "Any" = importlib.import_module("accelerate.commands.launch")
    variables: "dict[str, str]" = {}

    def simple_launcher(args: "Any") -> None:
        args.mpirun_hostfile = None
        variables.update(launch.prepare_simple_launcher_cmd_env(args)[1])

    def refuse(*_: "Any") -> None:
        raise ValueError("it is for TPUs or SageMaker, which need Accelerate's own launcher")

    originals = {name: value for name, value in vars(launch).items()
                 if name.endswith("_launcher") and callable(value)}
    vars(launch).update(
        dict.fromkeys(originals, refuse), simple_launcher=simple_launcher,
        multi_gpu_launcher=lambda args: variables.update(launch.prepare_multi_gpu_env(args)),
        deepspeed_launcher=lambda args: variables.update(launch.prepare_deepspeed_cmd_env(args)[1]))
    try:
        launch.launch_command(launch.launch_command_parser().parse_args(
            [f"--config_file={path}", *SIZE_FLAGS, "script"]))
    finally:
        vars(launch).update(originals)
    return variables


def apply(path: str) -> "str | None":
    """Return what is wrong, if anything. A variable that is already set wins."""
    try:
        variables = translate(path)
    except (Exception, SystemExit) as problem:
        return f"Accelerate cannot use {path}, which rankrun's --config names: {problem}"
    # Every file without use_cpu gives this, and it must not keep CPUs from forming one world.
    if variables.get("ACCELERATE_USE_CPU") == "False":
        del variables["ACCELERATE_USE_CPU"]
    for name, value in variables.items():
        if not name.startswith(LEFT_OUT):
            os.environ.setdefault(name, value)
    return None
