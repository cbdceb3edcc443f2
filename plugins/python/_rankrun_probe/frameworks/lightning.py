"""Size Lightning's Trainer and Fabric to the run, where the script leaves that open.

By itself Lightning assumes one node, and on CPUs one device. Its PL_TRAINER_* variables could
change that, but they would also put a Trainer(devices=1) on several nodes.
"""
import functools
import inspect
import os
from types import SimpleNamespace

from ..imports import load
from . import CHECKPOINT_SIGNAL, env_int

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DEFAULTS = {"devices": "auto", "num_nodes": 1, "strategy": "auto"}
# These strategies use one process, or start the others by themselves.
OWN_PROCESSES = ("single", "spawn", "fork", "notebook", "xla")


def read_choices(arguments: "dict[str, Any]", prefix: str) -> "dict[str, Any]":
    """Return what the script or Lightning's variables say about the size."""
    chosen = {name: arguments.get(name, os.environ.get(prefix + name.upper()) or None)
              for name in DEFAULTS}
    # LightningCLI passes every argument, so there num_nodes=1 only repeats the default.
    if None not in chosen.values() and chosen["num_nodes"] == 1 and chosen["devices"] == "auto":
        del chosen["num_nodes"]
    return {name: value for name, value in chosen.items() if value not in (None, "auto")}


def joins_other_ranks(strategy: "Any") -> bool:
    if isinstance(strategy, str):
        name = strategy.lower()
    else:
        name = f"{type(strategy).__name__} {getattr(strategy, '_start_method', '')}".lower()
    return name != "dp" and "dataparallel" not in name and not any(
        word in name for word in OWN_PROCESSES)


def is_one_device(devices: "Any") -> bool:
    if isinstance(devices, str):
        # Lightning reads "2" as two devices, and "2," as a list that holds only device 2.
        return devices.strip() == "1" or ("," in devices and "," not in devices.strip(", "))
    return bool(len(devices) == 1 if hasattr(devices, "__len__") else devices == 1)


def missing_arguments(chosen: "dict[str, Any]") -> "dict[str, Any]":
    """Return nothing if the script has asked for something other than the whole run."""
    nodes = env_int("GROUP_WORLD_SIZE", 1)
    if (not joins_other_ranks(chosen.get("strategy", "ddp"))
            or str(chosen.get("num_nodes", nodes)) != str(nodes)):
        return {}
    if "devices" in chosen:
        is_alone = is_one_device(chosen["devices"]) and "strategy" not in chosen
        return {} if is_alone else {"num_nodes": nodes}
    if env_int("WORLD_SIZE", 1) == 1:
        return {"devices": 1}
    return {"num_nodes": nodes, **({} if "strategy" in chosen else {"strategy": "ddp"})}


def match_devices_to_world(strategy: "Any") -> None:
    """Make devices times nodes equal the world size, as Lightning's sampler relies on.

    Lightning has chosen the accelerator by now, and has listed the devices that it can see.
    """
    world, local_rank = env_int("WORLD_SIZE", 1), env_int("LOCAL_RANK", 0)
    devices = list(strategy.parallel_devices)
    local_workers = max(env_int("LOCAL_WORLD_SIZE", 1), local_rank + 1)
    devices = (devices * local_workers if devices[0].type == "cpu" else devices)[:local_workers]
    if local_rank >= len(devices):
        return  # Lightning will say that there are too few.
    if world % len(devices):  # The nodes differ in size.
        devices = [devices[local_rank]] * world
    strategy.parallel_devices = devices
    strategy.num_nodes = world // len(devices)
    strategy.launcher.num_processes = len(devices)
    strategy.launcher.num_nodes = strategy.num_nodes


def wrap_constructor(owner: "Any", prefix: str) -> None:
    original = owner.__init__
    parameters = inspect.signature(original).parameters
    if any(parameters[name].default != value for name, value in DEFAULTS.items()):
        raise TypeError("before Lightning 2.0, these arguments had other meanings")

    @functools.wraps(original)
    def __init__(self: "Any", *args: "Any", **kwargs: "Any") -> None:
        chosen = read_choices(kwargs, prefix)
        missing = {} if args or kwargs.get("accelerator") == "tpu" else missing_arguments(chosen)
        original(self, *args, **{**kwargs, **missing})
        strategy = self.strategy
        if ("num_nodes" in missing and "devices" not in chosen
                and hasattr(strategy.launcher, "num_nodes")):
            match_devices_to_world(strategy)

    owner.__init__ = __init__


def stop_broadcast_at_sigterm(connector: "Any") -> None:
    """Keep Lightning's handler of SIGTERM from running a collective, as 2.6 does.

    The signal finds each rank at another point, so that broadcast does not match the others'
    calls. The ranks then wait for each other until they are killed. Lightning loses nothing,
    since every rank gets the signal from us.
    """
    if not (hasattr(connector._SignalConnector, "_sigterm_notifier_fn")
            and hasattr(connector, "dist")):
        return
    original = connector._SignalConnector._sigterm_notifier_fn

    @functools.wraps(original)
    def _sigterm_notifier_fn(*args: "Any") -> None:
        real, connector.dist = connector.dist, SimpleNamespace(is_available=lambda: False)
        try:
            original(*args)
        finally:
            connector.dist = real

    connector._SignalConnector._sigterm_notifier_fn = _sigterm_notifier_fn


def patch(package: "Any") -> None:
    if not hasattr(package, "Trainer"):
        wrap_constructor(package.Fabric, "LT_")
        return
    wrap_constructor(package.Trainer, "PL_TRAINER_")
    stop_broadcast_at_sigterm(package.trainer.connectors.signal_connector)
    if CHECKPOINT_SIGNAL:
        load("frameworks.lightning_checkpoint").patch(package)
