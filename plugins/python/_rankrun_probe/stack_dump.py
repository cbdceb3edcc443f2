"""Let the launcher ask for the main thread's stack: launcher/services/stalls/probe_connection.c.

It sends URG only for rankctl stacks, or once --hang-timeout has been decided.
URG is ignored by default, so one that finds the handler gone does no harm.
"""
import _thread
import faulthandler
import os

from .link import OFFER_STACKS, Link

SIGURG: int = __import__("_signal").SIGURG


class StackDumper:
    def __init__(self, address: str) -> None:
        self.address = address
        # Taken before gevent can replace it: as a greenlet, activity_monitor.py's
        # blocking read would stop the whole script.
        self.start_thread = _thread.start_new_thread
        self.link = self.register(forked=False)
        os.register_at_fork(after_in_child=self.renew)

    def register(self, forked: bool) -> Link:
        link = Link(self.address)
        link.send(OFFER_STACKS, forked)
        # Other threads may be changing their frames, so they are not read.
        faulthandler.register(SIGURG, link.fd, all_threads=False)
        return link

    def renew(self) -> None:
        """A DataLoader's child may be the one that hangs."""
        try:
            faulthandler.unregister(SIGURG)
            self.link.close()
            self.link = self.register(forked=True)
        except Exception:
            pass
