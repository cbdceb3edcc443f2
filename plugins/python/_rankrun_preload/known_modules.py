"""What rankrun knows of particular packages. tests/e2e/test_preload_auto.py tests each entry."""
import os
import sys
from typing import Any, Callable, Dict

from .steps import is_within

# Slow modules that a package imports only once the script uses it, such as for an optimizer.
IMPORTED_LATER = {
    "torch": ["torch._dynamo"],
    "transformers": ["transformers.modeling_utils"],
}
# These define a name only when the script uses it, as in transformers.Trainer.
LAZY_PACKAGES = {"transformers"}
# Leaving one of these to the workers costs so much time that it is worth a warning.
FRAMEWORKS = {"torch", "lightning", "pytorch_lightning", "transformers", "jax", "tensorflow"}

# These draw random numbers only for names and orders that no other process sees or relies on.
DRAW_HARMLESSLY = ["torch", "sympy", "rich", "scipy.stats"]
# jemalloc, which PyArrow has, notices a fork and then does this thread's work without it.
DISPENSABLE_THREADS = {"jemalloc_bg_thd"}


def renew_lightning(module: Any) -> None:
    module.rank_zero_only.rank = module._get_rank() or 0


def renew_torchmetrics(module: Any) -> None:
    module.rank_zero_only.rank = int(os.environ.get("LOCAL_RANK", 0))


def renew_session_id(module: Any) -> None:
    module.SESSION_ID = os.urandom(16).hex()


def renew_authkey(module: Any) -> None:
    module.current_process().authkey = os.urandom(32)


# Each of these stores a rank or a random value as it is imported, and a worker can replace that.
RENEWED: Dict[str, Callable[[Any], None]] = {
    "lightning.fabric.utilities.rank_zero": renew_lightning,
    "lightning_fabric.utilities.rank_zero": renew_lightning,
    "torchmetrics.utilities.prints": renew_torchmetrics,
    "transformers.utils.hub": renew_session_id,
    "multiprocessing.process": renew_authkey,
    "multiprocess.process": renew_authkey,
}


def may_draw(module: str) -> bool:
    return module in RENEWED or any(is_within(module, each) for each in DRAW_HARMLESSLY)


def renew() -> None:
    for name, renew_module in RENEWED.items():
        if name in sys.modules:
            renew_module(sys.modules[name])
