"""hold_ports.py tcp|udp PORT...: takes the ports and never answers."""

import signal
import socket
import sys

held = []
for port in map(int, sys.argv[2:]):
    if sys.argv[1] == "tcp":
        held.append(socket.create_server(("", port)))
    else:
        held.append(socket.socket(type=socket.SOCK_DGRAM))
        held[-1].bind(("127.0.0.1", port))
print("holding", flush=True)
signal.pause()
