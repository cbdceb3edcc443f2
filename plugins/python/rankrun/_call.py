"""A connection to this worker's launcher. src/client/call.h has the format."""
import os
import socket
import struct

VARIABLE = "RANKRUN_SOCKET"
HEADER = struct.Struct("=IIqQ")
REFUSAL = 1


class Error(RuntimeError):
    """A call to the launcher has failed."""


class Line:
    def __init__(self) -> None:
        name, _, worker = os.environ.get(VARIABLE, "").rpartition(":")
        if not name:
            raise Error("this process was not started by rankrun")
        self.worker = int(worker)
        self.socket = socket.socket(socket.AF_UNIX)
        # The script may have set a default.
        self.socket.settimeout(None)
        try:
            self.socket.connect("\0" + name)
        except OSError as problem:
            self.socket.close()
            raise Error(f"cannot reach the launcher: {problem}") from None

    def send(self, kind: int, number: int = 0, body: bytes = b"") -> None:
        header = HEADER.pack(kind, self.worker, number, len(body))
        self.socket.sendall(header + body, socket.MSG_NOSIGNAL)

    def receive(self) -> "tuple[int, bytes]":
        """Return the answer's number and body."""
        kind, _, number, length = HEADER.unpack(self._read(HEADER.size))
        body = self._read(length)
        if kind == REFUSAL:
            raise Error(body.decode(errors="replace"))
        return number, body

    def close(self) -> None:
        self.socket.close()

    def _read(self, length: int) -> bytes:
        data = bytearray()
        while len(data) < length:
            part = self.socket.recv(length - len(data))
            if not part:
                raise Error("the launcher has closed the connection")
            data += part
        return bytes(data)
