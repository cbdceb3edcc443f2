"""A connection to this worker's launcher. src/client/call.h has the format."""
import os
import socket
import struct

VARIABLE = "RANKRUN_SOCKET"
HEADER = struct.Struct("=IIqQ")
MAX_BYTES = 1 << 20
REFUSAL = 1
PROGRESS = 10
RANK, WORLD_SIZE, BARRIER, ALL_GATHER, BROADCAST = range(20, 25)


class Error(RuntimeError):
    """A call to the launcher has failed."""


class Connection:
    def __init__(self, blocking: bool = True, variable: str = VARIABLE) -> None:
        name, _, worker = os.environ.get(variable, "").rpartition(":")
        if not name:
            raise Error("this process was not started by rankrun")
        self.worker = int(worker)
        self.socket = socket.socket(socket.AF_UNIX)
        # This also undoes a default timeout of the script's.
        self.socket.setblocking(blocking)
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


def ask(
    kind: int, number: int = 0, body: bytes = b"", variable: str = VARIABLE
) -> "tuple[int, bytes]":
    """Make a call on a connection of its own, so that threads and forks share nothing."""
    connection = Connection(variable=variable)
    try:
        connection.send(kind, number, body)
        return connection.receive()
    except ConnectionError as problem:
        raise Error(f"the launcher did not answer: {problem}") from None
    finally:
        connection.close()


def notify(kind: int) -> None:
    """Make a call with no answer, unless it would fail or have to wait."""
    try:
        connection = Connection(blocking=False)
        with connection.socket:
            connection.send(kind)
    except (Error, OSError):
        pass
