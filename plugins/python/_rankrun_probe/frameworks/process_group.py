"""Give each default process group of an attempt keys of its own in the store.

PyTorch names the keys of every default group alike, and expects the store to end with the
group. The launcher's store lasts for the attempt, so a second group would read the first one's
addresses. That happens after destroy_process_group, and in the second program of a wrapper
script. Each rank therefore counts its groups in the store, and puts the count before the keys.
Only a group that has formed counts, so a rank may retry after a timeout.
"""
import atexit
import os
import sys

from ..failure import RECORDER, summarize
from ..imports import load
from ..link import JOINED_GROUP, notify

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator


def has_failed_on_gloo_connection() -> bool:
    """Gloo begins such an error with the path of its source file, which is in gloo/transport."""
    error = getattr(sys, "last_value", None)
    return error is not None and "gloo/transport/" in summarize(error)


class ProcessGroups:
    def __init__(self, c10d: "Any") -> None:
        self.c10d = c10d
        self.rendezvous = c10d.rendezvous
        self.update_default_group = c10d._update_default_pg
        # The store and the key of the count, while a group is forming.
        self.counter: "tuple[Any, str] | None" = None
        self.master_port = os.environ.get("MASTER_PORT")
        self.served_store: "Any" = None
        # The module gloo_exit is loaded with the first group. Until then gloo has no threads.
        self.gloo_exit: "Any" = None

    def open_store(self, url: str, *args: "Any", **kwargs: "Any") -> "Iterator[Any]":
        self.counter = None
        for store, rank, size in self.rendezvous(url, *args, **kwargs):
            if url.startswith(("env:", "tcp:")):
                # With --no-store, rank 0's server would end with the group, just as the other
                # ranks connect to it for the next. So we keep that server. One on a port that the
                # script has chosen is not kept, since the script may bind that port again.
                if rank == 0 and str(getattr(store, "port", "")) == self.master_port:
                    self.served_store = self.served_store or store
                # The size is in the key, so that a group which one rank forms alone does not
                # make its count of groups differ from that of the other ranks.
                key = f"rankrun/groups/size{size}/rank{rank}"
                self.counter = store, key
                count = store.add(key, 0)
                # The first group keeps PyTorch's keys, for ranks that have no probe.
                if count > 0 or size == 1:
                    store = self.c10d.PrefixStore(f"rankrun/size{size}/group{count}", store)
            yield store, rank, size

    def set_default_group(self, group: "Any") -> None:
        self.update_default_group(group)
        counter, self.counter = self.counter, None
        try:
            if group is None:
                if sys.exc_info()[1]:
                    load("caught_exception").record(RECORDER)
                return
            RECORDER.withdraw()
            self.gloo_exit = load("frameworks.gloo_exit")
            if group.size() > 1:
                notify(JOINED_GROUP)
            if counter:
                counter[0].add(counter[1], 1)
        except Exception:  # Rank 0 may have served the store, and have closed it already.
            pass

    def before_exit(self) -> None:
        if self.gloo_exit:
            if has_failed_on_gloo_connection():
                load("frameworks.gloo_disconnect").close_connections(self.c10d)
            self.gloo_exit.wait_for_threads()


def patch(c10d: "Any") -> None:
    groups = ProcessGroups(c10d)
    # This runs after the handlers that the script registers later, which may call collectives.
    atexit.register(groups.before_exit)
    c10d.rendezvous = groups.open_store
    c10d._update_default_pg = groups.set_default_group
