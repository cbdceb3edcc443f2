"""Members without workers, and coordinators, which speak the control protocol themselves."""

import contextlib
import hmac
import json
import resource
import secrets
import socket
import struct

from .waiting import TIMEOUT_SECS

VERSION = 5
RUNNING = 2


def allow_many_sockets():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


class Peer:
    def __init__(self, connection):
        self.socket = connection
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.sent = []

    def send(self, **message):
        self.sent.append(message)
        body = json.dumps(message).encode()
        self.socket.sendall(struct.pack(">I", len(body)) + body)

    def _read(self, count):
        data = b""
        while len(data) < count:
            if not (part := self.socket.recv(count - len(data))):
                raise EOFError("the other side hung up")
            data += part
        return data

    def receive(self, *types):
        """Skips messages until one of these types comes. Without types, any will do."""
        while True:
            message = json.loads(self._read(*struct.unpack(">I", self._read(4))))
            if not types or message["type"] in types:
                return message


class Impostor(Peer):
    """A coordinator that has no secret, for the next launcher that calls the listener."""

    def __init__(self, listener):
        listener.settimeout(TIMEOUT_SECS)
        super().__init__(listener.accept()[0])
        self.socket.settimeout(TIMEOUT_SECS)

    def refuse_hello(self, reason):
        assert self._read(4) == b"RRUN"
        self.receive("hello")
        self.send(type="refuse", text=reason, serious=True)

    def welcome_anyone(self, **challenge):
        """Returns the types of what the launcher sends, until it joins or hangs up."""
        assert self._read(4) == b"RRUN"
        types = [self.receive("hello")["type"]]
        with self.socket, contextlib.suppress(EOFError, ConnectionError):
            self.send(type="challenge", nonce=secrets.token_hex(16), **challenge)
            proof = self.receive("proof")
            self.send(type="welcome", node="impostor", mac=proof.get("mac", ""),
                      credential="MUNGE:forged:")
            types += ["proof", self.receive()["type"]]
        return types


class Caller(Peer):
    def __init__(self, endpoint):
        host, port = endpoint.rsplit(":", 1)
        super().__init__(socket.create_connection((host, int(port)), TIMEOUT_SECS))
        self.socket.sendall(b"RRUN")

    def greet(self, run, token=None, observer=False):
        """Returns the welcome or the refusal."""
        nonce = secrets.token_hex(16)
        self.send(type="hello", version=VERSION, run=run, nonce=nonce, observer=observer)
        side = "observer" if observer else "member"
        statement = f"rankrun {side} {nonce} {self.receive('challenge')['nonce']} {run}"
        mac = token and hmac.digest(token.encode(), statement.encode(), "sha256").hex()
        self.send(type="proof", **({"mac": mac} if mac else {}))
        return self.receive("welcome", "refuse")

    def join(self, rank, nodes, workers=8, **fields):
        self.send(**{
            "type": "join", "id": secrets.token_hex(16), "node": f"gpu{rank:04}",
            "node_key": f"{rank:08}", "node_rank": rank, "role": "default",
            "script": "train.py", "tasks": 1, "workers": workers, "min_nodes": nodes,
            "max_nodes": nodes, "join_timeout_ms": 600_000, "node_timeout_ms": 300_000,
            "short_timeout_ms": 300_000, "under_daemon": True,
            "addresses": [f"10.0.{rank // 256}.{rank % 256}"], **fields})


def start_run(endpoint, run, nodes, token=None):
    """Returns the members once each has been told to start its workers."""
    members = []
    for rank in range(nodes):
        members.append(Caller(endpoint))
        assert members[-1].greet(run, token)["type"] == "welcome"
        members[-1].join(rank, nodes)
    for member in members:
        member.receive("run_state")
        member.send(type="member_state", attempt=-1, prepared=0, all_processes_gone=True,
                    store_port=29500)
    for member in members:
        assert member.receive("run_state")["phase"] == RUNNING
    return members
