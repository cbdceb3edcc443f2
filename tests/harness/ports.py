"""Ports on this host's loopback."""

import socket


def hold_port(port=0):
    """A listener that stands for some other program."""
    return socket.create_server(("127.0.0.1", port))


def free_port():
    with hold_port() as listener:
        return listener.getsockname()[1]
