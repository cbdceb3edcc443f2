"""Let the launcher get the main thread's stack by sending SIGURG.

launcher/services/stalls/probe_connection.c sends that signal only for rankctl stacks, or
once the job counts as hung under --hang-timeout. SIGURG is ignored by default, so it does
no harm if our handler is gone.
"""
import _thread
import faulthandler
import os

from .link import OFFER_STACKS, Link

SIGURG: int = __import__("_signal").SIGURG


class StackDumper:
    def __init__(self) -> None:
        # We save this before gevent can replace it. In a greenlet, the blocking read of
        # activity_monitor.py would stop the whole script.
        self.start_thread = _thread.start_new_thread
        self.link = self.register(forked=False)
        os.register_at_fork(after_in_child=self.renew)

    def register(self, forked: bool) -> Link:
        link = Link()
        link.send(OFFER_STACKS, forked)
        # Other threads may be changing their frames, so they are not read.
        faulthandler.register(SIGURG, link.fd, all_threads=False)
        return link

    def renew(self) -> None:
        """Register again in a forked child, since a DataLoader's child may be the one that hangs.
        """
        try:
            faulthandler.unregister(SIGURG)
            self.link.close()
            self.link = self.register(forked=True)
        except Exception:
            pass
