"""forward.py HOST:PORT HOST:PORT [SOURCE]: a port forward from the first to the second.

Its own connections come from the address SOURCE, if one is given.
"""

import contextlib
import socket
import sys
import threading


def parse(endpoint):
    host, _, port = endpoint.rpartition(":")
    return host, int(port)


def copy(reader, writer):
    with contextlib.suppress(OSError):
        while data := reader.recv(65536):
            writer.sendall(data)
    with contextlib.suppress(OSError):
        writer.shutdown(socket.SHUT_WR)


def serve(caller, target, source):
    with caller, contextlib.suppress(ConnectionError):
        with socket.create_connection(target, source_address=(source, 0)) as server:
            replies = threading.Thread(target=copy, args=(server, caller))
            replies.start()
            copy(caller, server)
            replies.join()


def main(entry, target, source=""):
    listener = socket.create_server(parse(entry))
    print("forwarding", flush=True)
    while True:
        threading.Thread(target=serve, args=(listener.accept()[0], parse(target), source)).start()


main(*sys.argv[1:])
