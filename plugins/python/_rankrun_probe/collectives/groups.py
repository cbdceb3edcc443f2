"""Follow the script's process groups, and choose how each one's collectives are recorded."""
import atexit
import functools
import os
import threading
import time
from binascii import crc32

from ..imports import load
from ..link import WARNING, notify

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .record import Record, Sequence


def fold_ranks(ranks: "list[int]") -> str:
    """Return a list such as 0-3,8, which is cut short if it is long."""
    members = set(ranks)
    firsts = sorted(rank for rank in members if rank - 1 not in members)
    lasts = sorted(rank for rank in members if rank + 1 not in members)
    runs = [f"{first}-{last}" if last > first else str(first) for first, last in zip(firsts, lasts)]
    return ",".join(runs[:8] + ["..."] * (len(runs) > 8))


class Group:
    def __init__(self, name: str) -> None:
        self.name = name
        self.created_ns = time.clock_gettime_ns(time.CLOCK_REALTIME)
        self.has_hook = self.has_watchdog = self.has_two_backends = False
        self.sequences: "list[Sequence | None]" = [None]
        self.ranks: "list[int]" = []

    def read_backends(self, config: str) -> None:
        """The config is as in "cpu:gloo,cuda:nccl". We take any backend but gloo to be like NCCL.
        """
        backends = {part.rpartition(":")[2] for part in config.split(",")}
        self.has_watchdog = backends != {"gloo"}
        self.has_two_backends = len(backends) > 1

    def sequence_for(self, on_cpu: bool) -> "Sequence | None":
        """Each backend has an order of its own, as when a thread saves a checkpoint over gloo."""
        return self.sequences[-1 if on_cpu else 0]


class Groups:
    def __init__(self, c10d: "Any", mode: str) -> None:
        self.c10d = c10d
        self.hooks_every_backend = mode == "live"
        self.is_on = self.may_hook = True
        self.hooked: "dict[str, Any]" = {}  # The values are ProcessGroups.
        self.lock = threading.RLock()
        self.record: "Record | None" = None
        self.by_name: "dict[str, Group]" = {}
        # PyTorch knows a group's ranks only after it has told us of the group. So we add groups to
        # the record when that is first needed, and a script without collectives needs none.
        self.unrecorded: "list[Group]" = []
        self.uses_of_key: "dict[str, int]" = {}
        self.pid = os.getpid()

    def install(self) -> None:
        register = self.c10d._register_process_group
        unregister = self.c10d._unregister_process_group
        unregister_all = self.c10d._unregister_all_process_groups

        @functools.wraps(register)
        def register_group(name: str, process_group: "Any") -> None:
            register(name, process_group)
            try:
                self.add(name, process_group)
            except Exception as problem:
                self.turn_off(problem)

        @functools.wraps(unregister_all)
        def unregister_groups() -> None:
            unregister_all()
            self.forget_all()

        @functools.wraps(unregister)
        def unregister_group(name: str) -> None:
            unregister(name)
            self.remove_hooks([name])

        atexit.register(self.stop_hooking)
        self.c10d._register_process_group = register_group
        self.c10d._unregister_process_group = unregister_group
        self.c10d._unregister_all_process_groups = unregister_groups

    def turn_off(self, problem: Exception) -> None:
        if self.is_on:
            notify(WARNING, f"rankrun has met {problem!r} while it recorded a collective, and "
                   "will not notice ranks that are out of step")
        self.is_on = False

    def add(self, name: str, process_group: "Any") -> None:
        config = self.c10d._world.pg_backend_config.get(process_group, "")
        if (type(process_group) is not self.c10d.ProcessGroup or process_group.size() < 2
                or "fake" in config):
            return
        group = Group(name)
        group.read_backends(config)
        if self.may_hook and hasattr(process_group, "register_pre_hook") and (
                self.hooks_every_backend or not group.has_watchdog):
            load("collectives.pre_hook").PreHook(self, group).register(process_group)
            group.has_hook = True
            self.hooked[name] = process_group
        self.by_name[name] = group
        self.unrecorded.append(group)

    def remove_hooks(self, names: "list[str]") -> None:
        """C++ may free a group after Python has ended, and would then abort to free our hook."""
        for name in self.hooked.keys() & names:
            self.hooked.pop(name).unregister_pre_hook(load("collectives.pre_hook").HOOK_ID)

    def stop_hooking(self) -> None:
        self.may_hook = False
        self.remove_hooks(list(self.hooked))

    def forget_all(self) -> None:
        """A rank that destroys its groups because it has failed has not left them by choice."""
        if self.record and not load("failure").RECORDER.raised_ms:
            self.record.mark_groups_destroyed()
        self.remove_hooks(list(self.hooked))
        self.by_name, self.unrecorded = {}, []

    def add_to_record(self) -> None:
        with self.lock:
            world = self.c10d._world
            process_groups = {name: each for each, name in list(world.pg_names.items())}
            for group in list(self.unrecorded):
                process_group = process_groups.get(group.name)
                ranks = world.pg_group_ranks.get(process_group)
                if ranks and self.open_record():
                    group.read_backends(world.pg_backend_config[process_group])
                    self.add_sequences(group, list(ranks), process_group is world.default_pg)
                if ranks or process_group is None:
                    self.unrecorded.remove(group)

    def open_record(self) -> bool:
        """A script may form worlds of its own, whose groups the coordinator would confuse."""
        place = self.c10d.get_rank(), self.c10d.get_world_size()
        if not self.record:
            try:
                self.record = load("collectives.record").Record(*place)
            except OSError:
                return False
        return bool(self.record and self.record.place == place)

    def add_sequences(self, group: Group, ranks: "list[int]", is_default: bool) -> None:
        """All ranks of a group give it the same key, and no other group has that one."""
        assert self.record
        layout = load("collectives.record")
        key = f"{crc32(group.name.encode()):x}.{crc32(str(ranks).encode()):x}.{group.has_hook:d}"
        self.uses_of_key[key] = uses = self.uses_of_key.get(key, 0) + 1
        label = ("the default group" if is_default
                 else f"group {group.name[:12]} (ranks {fold_ranks(ranks)})")
        flags = group.has_hook * layout.HAS_HOOK + group.has_watchdog * layout.HAS_WATCHDOG
        group.ranks = ranks
        group.sequences = [
            self.record.add_group(f"{key}.{uses}.{index}", label + suffix, len(ranks), flags)
            for index, suffix in enumerate(["", " on the CPU"][:1 + group.has_two_backends])]

    def update_record(self) -> None:
        """Add the groups that this rank has not used yet, and copy PyTorch's flight recorder.

        Other ranks may be waiting for this one in a group that it has not used. If we do not
        understand a release's flight recorder, the record merely stays empty.
        """
        unhooked = {name: group for name, group in list(self.by_name.items()) if not group.has_hook}
        if not self.is_on or os.getpid() != self.pid:
            return
        try:
            with self.lock:
                self.add_to_record()
                if unhooked:
                    load("collectives.flight_recorder").copy(unhooked)
        except Exception:
            pass
