"""Tell a worker's peers at once that it is exiting because a connection of gloo has failed.

A rank that waits in a collective cannot run a Python handler of TERM, such as Lightning's. It
wakes only when the peer that it waits for closes their connection, and by itself that happens
after Python's long teardown. The ranks would thus end one after another, around gloo's ring.

We do not do this after any other exception. The worker that caused the failure must have written
all its files before another rank exits, because the launcher then sends TERM to every worker.
"""
import contextlib
import datetime
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

UNUSED_TAG = 0x7fffffff


def close_connections(c10d: "Any") -> None:
    """PyTorch has no call for this, but gloo closes a group's connections when a wait times out."""
    torch = sys.modules["torch"]
    # Before PyTorch 2.0 these names differ, so there the ranks still end one after another.
    with contextlib.suppress(AttributeError):
        for group in list(c10d._world.pg_map):
            # The timeout raises this, and so does a group that has no backend for CPUs.
            with contextlib.suppress(RuntimeError):
                backend = group._get_backend(torch.device("cpu"))
                if isinstance(backend, c10d.ProcessGroupGloo):
                    message = backend.recv_anysource([torch.empty(1, device="cpu")], UNUSED_TAG)
                    message.wait(datetime.timedelta(milliseconds=1))
