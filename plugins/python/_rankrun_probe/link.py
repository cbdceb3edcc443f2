"""A connection to the launcher that the script cannot trip over.

It is a bare descriptor, since a socket object warns if it is never closed.
src/client/call.h has the format.
"""
import os
import sys

STEPS, OFFER_STACKS, PROBE_OFF = 11, 12, 13


class Link:
    def __init__(self, address: str) -> None:
        import _socket

        name, _, worker = address.rpartition(":")
        self.worker = int(worker)
        connection = _socket.socket(_socket.AF_UNIX)
        try:
            connection.setblocking(False)
            connection.connect("\0" + name)
            self.fd = connection.detach()
        finally:
            connection.close()
        self.status = os.fstat(self.fd)

    def is_intact(self) -> bool:
        """The script may have closed it, and reused the number."""
        try:
            return os.path.samestat(os.fstat(self.fd), self.status)
        except OSError:
            return False

    def write(self, data: bytes) -> bool:
        try:
            return self.is_intact() and os.write(self.fd, data) > 0
        except OSError:
            return False

    def send(self, kind: int, number: int = 0, body: bytes = b"") -> bool:
        """Never waits: a launcher that is stopped must not stop the script."""
        order = sys.byteorder
        return self.write(
            kind.to_bytes(4, order) + self.worker.to_bytes(4, order)
            + number.to_bytes(8, order) + len(body).to_bytes(8, order) + body)

    def close(self) -> None:
        if self.is_intact():
            os.close(self.fd)
