"""Run pdb at a breakpoint(), for a user who is connected through rankctl debug."""
import _socket
import os
import pdb
import sys
from types import FrameType
from typing import Any

from .link import BREAKPOINT, DEBUG_CONTINUE, DEBUG_READ, DEBUG_WRITE, Link

# The launcher takes 16 KiB at a time.
CHUNK_CHARACTERS = 4096


class RemoteTerminal:
    """pdb's input and output. Once the user has gone, it reads as the end of a file."""

    encoding = "utf-8"

    def __init__(self, link: Link) -> None:
        self.link = link
        self.pid = os.getpid()

    def is_open(self) -> bool:
        return os.getpid() == self.pid and self.link.is_intact()

    def write(self, text: str) -> int:
        for start in range(0, len(text), CHUNK_CHARACTERS):
            chunk = text[start:start + CHUNK_CHARACTERS].replace("\0", "\\x00")
            if self.is_open() and self.link.ask(DEBUG_WRITE, chunk) is None:
                self.close()
        return len(text)

    def readline(self) -> str:
        return self.is_open() and self.link.ask(DEBUG_READ) or ""

    def flush(self) -> None:
        pass

    def isatty(self) -> bool:
        return False

    def close(self) -> None:
        """A child that was forked meanwhile has the socket too, so closing is not enough."""
        if self.is_open():
            self.link.send(DEBUG_CONTINUE)
            self.link.socket.shutdown(_socket.SHUT_RDWR)
            self.link.close()


class RemotePdb(pdb.Pdb):
    """No way of leaving this pdb ends the script."""

    def __init__(self, terminal: "Any") -> None:
        super().__init__(stdin=terminal, stdout=terminal, nosigint=True)
        self.terminal = terminal

    def do_continue(self, arg: str) -> "bool | None":
        """Let the rank go on. You stay attached if you have set a breakpoint with b."""
        result = super().do_continue(arg)
        if not self.get_all_breaks():
            self.terminal.close()
        return result

    def do_quit(self, arg: str) -> "bool | None":
        """Clear the breakpoints that you have set with b, and let the rank go on."""
        self.clear_all_breaks()
        return self.do_continue("")

    def do_run(self, arg: str) -> None:
        self.error("one rank cannot start again by itself; use rankctl restart")

    def do_interact(self, arg: str) -> None:
        self.error("interact needs the worker's own stdin; type statements at this prompt")

    do_c = do_cont = do_continue
    do_q = do_exit = do_EOF = do_quit
    do_restart = do_run


class Breakpoints:
    def __init__(self) -> None:
        self.debugger: "RemotePdb | None" = None
        self.are_ignored = False

    def wait_for_user(self, frame: FrameType) -> "RemotePdb | None":
        """If nobody comes, a breakpoint in a loop must not wait again at each step."""
        if self.debugger and self.debugger.terminal.is_open():
            # While pdb still traces, its set_trace would stop inside itself.
            sys.settrace(None)
            return self.debugger
        if self.are_ignored:
            return None
        try:
            link = Link()
        except OSError:
            return None
        place = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
        if link.ask(BREAKPOINT, place) is None:
            self.are_ignored = True
            link.close()
            return None
        self.debugger = RemotePdb(RemoteTerminal(link))
        return self.debugger


BREAKPOINTS = Breakpoints()
