"""flood.py KIND PORT...: keeps hundreds of useless connections to each port on loopback."""

import contextlib
import json
import random
import resource
import signal
import socket
import struct
import sys

CALLERS = 600


def frame(**message):
    body = json.dumps(message).encode()
    return struct.pack(">I", len(body)) + body


def openings(kind):
    rng = random.Random(1)
    if kind == "silent":
        return [b""]
    if kind == "letters":
        return [b"RVER"]
    if kind == "forged":
        return [b"RRUN" + frame(type="hello", version=5, run="job", nonce="0" * 32)]
    return [b"", b"R", b"RRUN", b"RRUN\0\0\0\x20{", b"GET /metrics HTTP/1.1\r\n",
            b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
            b"\xfe" + rng.randbytes(3000), b"RRUN" + rng.randbytes(3000)]


def call(port, number, opening):
    # From several addresses, since each address has a limit of its own.
    connection = socket.create_connection(
        ("127.0.0.1", port), 30, (f"127.0.0.{1 + number % 7}", 0))
    with contextlib.suppress(ConnectionError):
        connection.sendall(opening)
    return connection


def main(kind, *ports):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    texts, held = openings(kind), []
    for port in ports:
        for number in range(CALLERS):
            held.append(call(int(port), number, texts[number % len(texts)]))
            if kind == "forged":
                held[-1].recv(4096)
                held[-1].sendall(frame(type="proof", credential="MUNGE:forged:"))
    print("holding", flush=True)
    signal.pause()


main(*sys.argv[1:])
