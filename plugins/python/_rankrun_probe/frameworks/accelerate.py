"""Give Accelerate its config file, and one world on nodes that have no accelerator."""
import functools
import os

from ..imports import load
from . import ACCELERATE_CONFIG, env_int

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def needs_cpu_world(state: "Any") -> bool:
    """Accelerate joins other ranks on CPUs only if it is told to use them."""
    if "ACCELERATE_USE_CPU" in os.environ:
        return os.environ["ACCELERATE_USE_CPU"].lower() == "true"
    # With cpu=True it would leave DeepSpeed out.
    uses_deepspeed = os.environ.get("ACCELERATE_USE_DEEPSPEED", "").lower() == "true"
    return not uses_deepspeed and state.default_device.type == "cpu"


def patch(accelerate: "Any") -> None:
    state_class = accelerate.PartialState
    original = state_class.__init__
    if not isinstance(state_class.default_device, property):
        raise TypeError("PartialState has changed")
    problem = ACCELERATE_CONFIG and load("frameworks.accelerate_config").apply(ACCELERATE_CONFIG)

    @functools.wraps(original)
    def __init__(self: "Any", cpu: bool = False, **kwargs: "Any") -> None:
        # A library may catch an error of the import, and the job would run without its settings.
        if problem:
            raise RuntimeError(problem)
        if not self._shared_state and env_int("WORLD_SIZE", 1) > 1:
            cpu = cpu or needs_cpu_world(self)
            # It would prefer MPI, in which each rank is a world of one unless --pmi is given.
            if cpu and kwargs.get("backend") is None and "PMI_FD" not in os.environ:
                kwargs["backend"] = "gloo"
        original(self, cpu, **kwargs)
        # Transformers resumes with torch.load, which refuses Accelerate's name for the CPU.
        if str(self.device) == "cpu:0":
            self.device = type(self.device)("cpu")

    state_class.__init__ = __init__
