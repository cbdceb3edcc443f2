"""The launcher's request for one attempt; see launcher/preload/preload_request.c."""
import array
import os
import socket
from typing import Iterator

MAX_DESCRIPTORS = 253
LAST_MESSAGE = b"."


class CannotPreload(Exception):
    """Forked workers would differ from fresh ones. The text tells the user why."""


def parse_lists(text: bytes) -> "Iterator[list[str]]":
    fields = map(os.fsdecode, text.split(b"\0")[:-1])
    for count in fields:
        yield [next(fields) for _ in range(int(count))]


def parse_env(entries: "list[str]") -> "dict[str, str]":
    return dict(entry.partition("=")[::2] for entry in entries if entry.find("=") > 0)


class Worker:
    def __init__(
        self,
        lists: "Iterator[list[str]]",
        descriptors: "Iterator[int]",
        preloaders_env: "dict[str, str]",
    ) -> None:
        self.argv = next(lists)
        self.env = env = parse_env(next(lists))
        # We apply only the differences, to keep what wrappers and modules have exported.
        self.changes = {
            name: env.get(name)
            for name in {*env, *preloaders_env}
            if env.get(name) != preloaders_env.get(name)
        }
        self.cpus = {int(cpu) for cpu in next(lists)}
        # This maps the number that each descriptor must get to the one that it has now.
        self.descriptors = {int(number): next(descriptors) for number in next(lists)}


class Request:
    def __init__(self, descriptors: "list[int]") -> None:
        self.descriptors = descriptors
        text, self.keeper_program, self.keeper_socket, *rest = descriptors
        with open(text, "rb", closefd=False) as file:
            file.seek(0)
            lists = parse_lists(file.read())
        self.keeper_name, count = next(lists)
        self.keeper_env = parse_env(next(lists))
        self.preloaders_argv = next(lists)
        env, others = parse_env(next(lists)), iter(rest)
        self.workers = [Worker(lists, others, env) for _ in range(int(count))]

    def close(self, keep: "list[int]") -> None:
        for descriptor in {*self.descriptors} - {*keep}:
            os.close(descriptor)


def receive(control: socket.socket) -> "Request | None":
    """Return None once the launcher has gone."""
    descriptors = array.array("i")
    room = socket.CMSG_SPACE(MAX_DESCRIPTORS * descriptors.itemsize)
    while True:
        message, extras, flags, _ = control.recvmsg(1, room, socket.MSG_CMSG_CLOEXEC)
        if not message:
            return None
        if flags & socket.MSG_CTRUNC:
            raise CannotPreload("the preloader ran out of descriptors (ulimit -Hn)")
        for _, _, packed in extras:
            descriptors.frombytes(packed)
        if message == LAST_MESSAGE:
            return Request(descriptors.tolist())
