"""tracker_flood.py PORT...: holds hundreds of connections to trackers, and keeps making more."""

import contextlib
import random
import resource
import signal
import socket
import struct
import sys
import time

MAGIC = struct.pack("i", 0xff99)
OPENINGS = [
    b"",
    b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
    random.Random(1).randbytes(4096),
    MAGIC[:2],
    MAGIC,
    MAGIC + struct.pack("i", 1000) + b"{",
    MAGIC + b"\xff" * 4096,
]
held = []


def visit_all():
    for port in sys.argv[1:]:
        for opening in OPENINGS:
            held.append(socket.create_connection(("127.0.0.1", int(port))))
            with contextlib.suppress(ConnectionError):
                held[-1].sendall(opening)


resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
for _ in range(100):
    visit_all()
print("holding", flush=True)
with contextlib.suppress(ConnectionError):
    while len(held) < 3000:
        visit_all()
        time.sleep(0.3)
signal.pause()
