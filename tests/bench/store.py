"""store.py BUILD_FOLDER: the store's CPU time and memory beside PyTorch's server."""

import contextlib
import ipaddress
import selectors
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.protocol import Caller
from harness.pytorch import NEW_TORCH
from harness.waiting import wait_until
from fixture import (LARGEST, PORT, RANKS_PER_NODE, SERVER, TOKEN, cpu_secs, format_target,
                     isolated, new_network, next_line, peak_mib, print_heading, print_row, running)

# One round's CPU time varies by more than the two servers differ, so the median needs many.
ROUNDS = 11
NODES = LARGEST // RANKS_PER_NODE
OWN_USER = 3
PYTORCH_SERVER = f"""
import torch.distributed
store = torch.distributed.TCPStore("localhost", {PORT}, is_master=True, wait_for_workers=False)
print(flush=True)
input()
"""


def call():
    with contextlib.suppress(ConnectionRefusedError):
        return Caller(f"{SERVER}:{PORT}")


def join_as_node(node):
    member = wait_until(call, "the launcher's port")
    member.greet("load", TOKEN)
    member.join(node + 1, NODES + 1, node_rank=-1, node_key=f"~{node:08}", under_daemon=False,
                addresses=[str(ipaddress.ip_address(SERVER) + 1 + node)])
    return member


def vouch_for_all(members):
    """Answers as each node's launcher would, until the store's launcher has gone."""
    with selectors.DefaultSelector() as selector, contextlib.suppress(EOFError, ConnectionError):
        for member in members:
            selector.register(member.socket, selectors.EVENT_READ, member)
        while True:
            for key, _ in selector.select():
                asked = key.data.receive()
                if asked["type"] == "store_question":
                    key.data.send(type="store_answer", id=asked["id"], parts=asked["parts"],
                                  owners=[OWN_USER] * len(asked["client_ports"]))


@contextlib.contextmanager
def our_server(build):
    """Rank 0's launcher, as the coordinator of one more member for each node."""
    with contextlib.ExitStack() as sockets, ThreadPoolExecutor() as pool, running(
            build / "rankrun", f"--nnodes={NODES + 1}", "--rdzv-backend=c10d", "--rdzv-id=load",
            f"--rdzv-endpoint={SERVER}:{PORT}", "--no-python", "sh", "-c", "echo; exec cat",
            stderr=subprocess.DEVNULL) as launcher:
        members = [join_as_node(node) for node in range(NODES)]
        for member in members:
            sockets.enter_context(member.socket)
            member.receive("run_state")
            member.send(type="member_state", attempt=-1, prepared=0, all_processes_gone=True)
        pool.submit(vouch_for_all, members)
        yield launcher


def pytorch_server(build):
    return running(NEW_TORCH / "bin/python", "-c", PYTORCH_SERVER, stderr=subprocess.DEVNULL)


def measure(build, start_server):
    """Returns the server's CPU seconds, and its KiB for each connection."""
    new_network()
    with start_server(build) as server:
        next_line(server)
        Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # Resets the peak.
        used, held = cpu_secs(server.pid), peak_mib(server.pid)
        with running(build / "tests/bench/ranks", SERVER, PORT, LARGEST) as ranks:
            next_line(ranks)
            return cpu_secs(server.pid) - used, (peak_mib(server.pid) - held) * 1024 / LARGEST


def main():
    build = Path(sys.argv[1]).resolve()
    if not (NEW_TORCH / "bin/python").exists():
        sys.exit(f"store.py: needs PyTorch in {NEW_TORCH}; run contrib/setup.sh")
    with isolated():
        rounds = [(*measure(build, our_server), *measure(build, pytorch_server))
                  for _ in range(ROUNDS)]
    our_secs, our_kib, their_secs, their_kib = map(statistics.median, zip(*rounds))
    print_heading(f"{LARGEST:,} ranks at the store", "rankrun", "PyTorch's server",
                  "Times better", "Target")
    for title, ours, theirs, unit, target in [
            ("CPU time", our_secs, their_secs, "s", 1.1),
            ("Memory for each connection", our_kib, their_kib, "KiB", 2)]:
        print_row(title, f"{ours:.2f} {unit}", f"{theirs:.2f} {unit}", f"{theirs / ours:.2f}",
                  format_target(target, theirs / ours >= target))


if __name__ == "__main__":
    main()
