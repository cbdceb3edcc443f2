"""Start a Ray cluster on the run's nodes, run a driver on the first, and remove the cluster.

    srun rankrun --nproc-per-node 1 ray_cluster.py '${rankrun.free_port}' python ray_driver.py

Each job has its own ports, folder and token, so several jobs can share a node. For that
reason too, this script never calls "ray stop", which would end all of the user's clusters.
"""
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time

import rankrun

START_TIMEOUT_SECONDS = 600


def start_ray(*flags: str) -> "subprocess.Popen[bytes]":
    """With --block, Ray's daemons end with this process. Port 0 is any free one.

    Ray deadlocks if a second SIGTERM comes while it stops. In a session of its own it
    gets only the one from main, and not also the one that rankrun sends to the worker's
    process group.
    """
    return subprocess.Popen([
        sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats",
        f"--num-cpus={len(os.sched_getaffinity(0))}", "--min-worker-port=0",
        "--max-worker-port=0", "--dashboard-agent-listen-port=0", *flags,
    ], stdout=subprocess.DEVNULL, start_new_session=True)


def exit_on_sigterm() -> None:
    """Unlike the default action, an exit lets main remove the cluster."""
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))


def wait_for_nodes(count: int, node: "subprocess.Popen[bytes]") -> None:
    import ray  # It reads RAY_AUTH_MODE as it is imported.

    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while node.poll() is None and time.monotonic() < deadline:
        try:
            ray.init(ignore_reinit_error=True, logging_level="error")
        except ConnectionError:
            continue
        if sum(each["Alive"] for each in ray.nodes()) >= count:
            ray.shutdown()
            exit_on_sigterm()  # ray.shutdown has put back the default action.
            return
        time.sleep(0.2)
    raise RuntimeError("Ray has not started on every node")


def main(port: str, *driver: str) -> int:
    if os.environ["LOCAL_WORLD_SIZE"] != "1":
        raise RuntimeError("Ray needs one worker on each node; give --nproc-per-node 1")
    is_head = rankrun.rank() == 0
    head = socket.gethostbyname(os.environ["MASTER_ADDR"])
    # Ray uses the head's path on every node. It must be short, since it holds sockets.
    own_folder = tempfile.mkdtemp(prefix="ray-", dir="/tmp") if is_head else ""
    folder = rankrun.broadcast(own_folder.encode()).decode()
    # Without a token, any user who can reach the port could run code as you.
    os.environ.update(RAY_ADDRESS=f"{head}:{port}", RAY_AUTH_MODE="token",
                      RAY_AUTH_TOKEN=rankrun.broadcast(secrets.token_hex().encode()).decode())
    exit_on_sigterm()

    node = None
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        if is_head:
            node = start_ray("--head", f"--node-ip-address={head}", f"--port={port}",
                             f"--temp-dir={folder}", "--include-dashboard=false")
            wait_for_nodes(1, node)
        rankrun.barrier()
        code = 0
        if node:
            wait_for_nodes(rankrun.world_size(), node)
            code = subprocess.call(driver)
        else:
            node = start_ray(f"--address={head}:{port}")
        rankrun.barrier()
        return code
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if node:
            node.terminate()
            node.wait()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
