"""Fill in the arguments that a script leaves out of jax.distributed.initialize.

JAX reads none of torchrun's variables. Under Slurm it would take SLURM_PROCID, which all the
workers of one task share.
"""
import atexit
import ctypes
import functools
import inspect
import os
import sys

from ..failure import RECORDER
from ..link import JOINED_GROUP, SHARED_PORT, ask, notify
from . import env_int

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def coordinator_address() -> str:
    """Process 0 binds this port, so it cannot be that of the launcher's store."""
    host = os.environ["MASTER_ADDR"]
    port = os.environ.get("JAX_COORDINATOR_PORT") or ask(SHARED_PORT, "jax")
    if not port:
        raise RuntimeError("rankrun has found no port for JAX; set JAX_COORDINATOR_PORT")
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def missing_arguments(given: "dict[str, Any]") -> "dict[str, Any]":
    world = env_int("WORLD_SIZE", 1)
    if "cluster_detection_method" in given or given.get("num_processes", world) != world:
        return {}
    missing: "dict[str, Any]" = {"num_processes": world, "process_id": env_int("RANK", 0)}
    if "coordinator_address" not in given and not os.environ.get("JAX_COORDINATOR_ADDRESS"):
        missing["coordinator_address"] = coordinator_address()
    if not os.environ.get("JAX_LOCAL_DEVICE_IDS"):
        # The empty list leaves all devices visible. None would make JAX ask Slurm.
        is_only_worker = env_int("LOCAL_WORLD_SIZE", 1) == 1
        missing["local_device_ids"] = [] if is_only_worker else [env_int("LOCAL_RANK", 0)]
    return missing


def never_free(value: object) -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def skip_shutdown_after_failure(state: "Any") -> None:
    """At its exit a process waits five minutes for the others, which are waiting for it.

    Until it has exited, the launcher can neither report the failure nor restart.
    """
    if not RECORDER.is_failing():
        return
    for name in "preemption_sync_manager", "client", "service":
        # The destructors would wait too, so these objects must never be freed.
        never_free(getattr(state, name, None))
        setattr(state, name, None)
    # Freeing a backend closes its connections. Process 0 would then fail and exit, and JAX would
    # abort this process for that before Python has written out its files.
    backends = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", {})
    never_free(list(backends.values()))


def patch(distributed: "Any") -> None:
    original = distributed.initialize
    state = sys.modules[original.__module__].global_state
    signature = inspect.signature(original)
    # This raises if the release lacks one of the arguments that we fill in.
    signature.bind(coordinator_address="", num_processes=1, process_id=0, local_device_ids=[])

    @functools.wraps(original)
    def initialize(*args: "Any", **kwargs: "Any") -> None:
        given = {name: value for name, value in signature.bind(*args, **kwargs).arguments.items()
                 if value is not None}
        original(**{**missing_arguments(given), **given})
        notify(JOINED_GROUP)
        # Python runs the newest exit handler first, so this one runs before JAX's shutdown.
        atexit.register(skip_shutdown_after_failure, state)

    distributed.initialize = initialize
