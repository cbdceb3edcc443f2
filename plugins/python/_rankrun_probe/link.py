"""Calls to the launcher. All but those that ask can neither block the script nor make it fail.

src/client/call.h defines the format and the numbers.
"""
import _socket
import os
import sys

ANSWER = 0
STEPS, OFFER_STACKS, PROBE_OFF, JOINED_GROUP, WARNING = range(11, 16)
BROADCAST, SHARED_PORT, SHARED_TEXT, CHECKPOINT_IS_DUE, COLLECTIVE_RECORD = range(24, 29)
BREAKPOINT, DEBUG_WRITE, DEBUG_READ, DEBUG_CONTINUE = range(29, 33)
HEADER_BYTES, DESCRIPTOR_BYTES = 24, 4
DESCRIPTOR_TIMEOUT_SECONDS = 5
# The script may change its variables later.
ADDRESS = os.environ.get("RANKRUN_SOCKET", ":0")


class Socket(_socket.socket):
    def __del__(self) -> None:
        """Do nothing. The base class would warn, and close a number that may have been reused."""


class Link:
    def __init__(self) -> None:
        name, _, worker = ADDRESS.rpartition(":")
        self.worker = int(worker)
        self.socket = Socket(_socket.AF_UNIX)
        try:
            self.socket.setblocking(False)
            self.socket.connect("\0" + name)
        except OSError:
            self.socket.close()
            raise
        self.fd = self.socket.fileno()
        self.status = os.fstat(self.fd)

    def is_intact(self) -> bool:
        """Check the descriptor, since the script may have closed it and reused the number."""
        try:
            return os.path.samestat(os.fstat(self.fd), self.status)
        except OSError:
            return False

    def write(self, data: bytes) -> bool:
        """A script that does not ignore SIGPIPE must survive the launcher's exit."""
        try:
            return self.is_intact() and self.socket.send(data, _socket.MSG_NOSIGNAL) > 0
        except OSError:
            return False

    def send(self, kind: int, number: int = 0, body: bytes = b"") -> bool:
        """Send without waiting, since a launcher that is stopped must not stop the script."""
        order = sys.byteorder
        return self.write(
            kind.to_bytes(4, order) + self.worker.to_bytes(4, order)
            + number.to_bytes(8, order) + len(body).to_bytes(8, order) + body)

    def read(self, length: int) -> bytes:
        data = b""
        while len(data) < length:
            part = self.socket.recv(length - len(data))
            if not part:
                raise ConnectionError("the launcher has closed the connection")
            data += part
        return data

    def ask(self, kind: int, text: str = "") -> "str | None":
        """Wait for the answer to a call. Return None if the launcher gives none."""
        try:
            self.socket.setblocking(True)
            if not self.send(kind, body=text.encode(errors="replace")):
                return None
            header = self.read(HEADER_BYTES)
            body = self.read(int.from_bytes(header[16:], sys.byteorder))
        except OSError:
            return None
        is_answer = int.from_bytes(header[:4], sys.byteorder) == ANSWER
        return body.decode(errors="replace") if is_answer else None

    def close(self) -> None:
        if self.is_intact():
            self.socket.close()


def notify(kind: int, text: str = "") -> None:
    """Make one call that has no answer."""
    try:
        link = Link()
    except OSError:
        return
    link.send(kind, body=text[:900].encode(errors="replace"))
    link.close()


def ask(kind: int, text: str) -> "str | None":
    """Make one call, on a connection of its own."""
    try:
        link = Link()
    except OSError:
        return None
    try:
        return link.ask(kind, text)
    finally:
        link.close()


def ask_for_descriptor(kind: int, text: str) -> int:
    """Raises OSError if the launcher refuses, or is stopped and does not answer."""
    link = Link()
    try:
        link.send(kind, body=text.encode())
        link.socket.settimeout(DESCRIPTOR_TIMEOUT_SECONDS)
        attached = link.socket.recvmsg(HEADER_BYTES, _socket.CMSG_LEN(DESCRIPTOR_BYTES))[1]
    finally:
        link.close()
    if not attached:
        raise ConnectionError("the launcher has sent no descriptor")
    return int.from_bytes(attached[0][2], sys.byteorder)
