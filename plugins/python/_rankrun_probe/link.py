"""A connection to the launcher that can never block the script or make it fail.

src/client/call.h defines the format and the numbers.
"""
import _socket
import os
import sys

STEPS, OFFER_STACKS, PROBE_OFF = 11, 12, 13


class Socket(_socket.socket):
    def __del__(self) -> None:
        """Do nothing. The base class would warn, and close a number that may have been reused."""


class Link:
    def __init__(self, address: str) -> None:
        name, _, worker = address.rpartition(":")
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

    def close(self) -> None:
        if self.is_intact():
            self.socket.close()
