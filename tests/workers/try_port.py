"""try_port.py [HOST:]PORT ping|ping_many|noise|hold: connects to a port, and may be refused."""

import contextlib
import random
import signal
import socket
import sys

STORE_GREETING = bytes.fromhex("00cef7853c")
NOISE = {
    "http": b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "tls": b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03" + bytes(512),
    "ones": b"\xff" * 4096,
    "random": b"\xfe" + random.Random(1).randbytes(100000),
    "unknown_opcode": STORE_GREETING + b"\x63",
    "huge_key": STORE_GREETING + b"\x01" + b"\xff" * 8,
}
PING = b"\x0dping"
MANY = 300


def reply_to(address, request):
    """The first bytes that come back: none if the connection is closed."""
    with socket.create_connection(address, timeout=30) as connection:
        with contextlib.suppress(ConnectionError):
            connection.sendall(request)
            return connection.recv(64)
    return b""


def count_served(address):
    connections = [socket.create_connection(address, timeout=30) for _ in range(MANY)]
    served = 0
    for connection in connections:
        connection.sendall(STORE_GREETING + PING)
    for connection in connections:
        with contextlib.suppress(ConnectionError):
            served += connection.recv(64) == b"ping"
    return served


def await_close(address, request):
    with socket.create_connection(address, timeout=30) as connection:
        with contextlib.suppress(ConnectionError):
            connection.sendall(request)
            while connection.recv(4096):
                pass


def main(address, kind):
    if kind == "ping":
        print("served" if reply_to(address, STORE_GREETING + PING) == b"ping" else "refused")
    elif kind == "ping_many":
        print(f"{count_served(address)} of {MANY} served")
    elif kind == "noise":
        socket.create_connection(address).close()
        for request in NOISE.values():
            await_close(address, request)
    else:
        held = [socket.create_connection(address) for _ in range(50)]
        held[0].sendall(STORE_GREETING[:2])
        print("holding", flush=True)
        signal.pause()


host, _, port = sys.argv[1].rpartition(":")
main((host or "127.0.0.1", int(port)), sys.argv[2])
