"""Fit each framework to the run, from the moment that the script imports it.

Each file that FRAMEWORKS names has a function patch(module). It fills in only what the script
and the user have left open, and raises if it does not understand the framework's release.
"""
import os

from ..imports import load, when_imported
from ..link import WARNING, notify

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from ..imports import Action

# The module whose import we wait for, our file for it, and the advice to print if that fails.
FRAMEWORKS = (
    ("torch.distributed.distributed_c10d", "process_group",
     "a second init_process_group may fail"),
    ("lightning.pytorch", "lightning", "give Trainer its devices and num_nodes"),
    ("pytorch_lightning", "lightning", "give Trainer its devices and num_nodes"),
    ("lightning.fabric", "lightning", "give Fabric its devices and num_nodes"),
    ("lightning_fabric", "lightning", "give Fabric its devices and num_nodes"),
    ("accelerate", "accelerate", "--config has no effect on it, and CPUs need cpu=True"),
    ("jax.distributed", "jax", "give jax.distributed.initialize its arguments"),
    ("hydra.core.utils", "hydra", "set hydra.run.dir to give all ranks one folder"),
    ("mpi4py.MPI", "mpi4py", "check that COMM_WORLD has all the ranks"),
)

CHECKPOINT_SIGNAL = int(os.environ.pop("RANKRUN_PROBE_CHECKPOINT_SIGNAL", 0))
JOB_ID = os.environ.pop("RANKRUN_PROBE_JOB_ID", None)
ACCELERATE_CONFIG = os.environ.pop("RANKRUN_PROBE_ACCELERATE_CONFIG", None)


def env_int(variable: str, default: int) -> int:
    """Read one of torchrun's variables as it is now, since what the script sets wins."""
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else default


def make_action(name: str, file: str, consequence: str) -> "Action":
    def action(module: "ModuleType") -> None:
        try:
            load(f"frameworks.{file}").patch(module)
        except Exception:
            notify(WARNING, f"rankrun does not understand this release of {name}; {consequence}")

    return action


def watch_imports() -> None:
    for name, file, consequence in FRAMEWORKS:
        when_imported(name, make_action(name, file, consequence))
