"""What the scripts for the frameworks share: their results, and faults on request."""

import json
import os
import signal
import socket
import time
from pathlib import Path

RANK = int(os.environ["RANK"])
ATTEMPT = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
FOLDER = Path(__file__).resolve().parent


def record(name, **facts):
    facts.update(rank=RANK, host=socket.gethostname(), attempt=ATTEMPT)
    with open(FOLDER / f"{name}.{RANK}.outcome", "a") as file:
        print(json.dumps(facts), file=file)


def weights_of(model):
    return sum(float(each.detach().double().sum()) for each in model.parameters())


def lose_a_node_once():
    """With LOSE_NODE, the first attempt ends because the last rank's launcher is killed."""
    if not os.environ.get("LOSE_NODE") or ATTEMPT > 0:
        return
    import rankrun
    rankrun.barrier()
    if RANK == int(os.environ["WORLD_SIZE"]) - 1:
        keeper = Path(f"/proc/{os.getppid()}/stat").read_text()
        os.kill(int(keeper.rpartition(") ")[2].split()[1]), signal.SIGKILL)
    while True:
        signal.pause()


def wait_for_ever():
    time.sleep(1e6)


def misbehave():
    """With STALLS, rank 1 is slow, and hangs once the file "hang" exists."""
    if os.environ.get("STALLS"):
        time.sleep(0.08 if RANK == 1 else 0.01)
        if RANK == 1 and (FOLDER / "hang").exists():
            wait_for_ever()
