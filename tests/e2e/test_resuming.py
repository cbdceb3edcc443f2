"""The checkpointing example loses nothing, however it is interrupted."""

import os
import random
import re
import signal
from pathlib import Path

import pytest

from harness.pytorch import TORCH_TIMEOUT_SECS, use_torch
from harness.waiting import let_time_pass

KILLS = 10
STEPS = 750
SEED = 7
TRAIN = f"--nproc-per-node 2 resumable.py --steps {STEPS} --save-every 5"
SHOW_WEIGHTS = """\
import sys, torch
for path in sys.argv[1:]:
    checkpoint = torch.load(path)
    print(checkpoint["step"], [weight.tolist() for weight in checkpoint["model"].values()])
"""


@pytest.fixture(autouse=True)
def example(box):
    # This PyTorch is the quicker one to import, and every attempt imports it.
    use_torch(box, "debian")
    box.copy_examples()


def steps(launcher, verb):
    return [int(step) for step in re.findall(rf"^{verb} step (\d+)\n", launcher.out, re.M)]


def pid_of_rank(box, rank):
    [pid] = [pid for pid, command in box.survivors().items() if "resumable.py" in command
             and f"RANK={rank}" in Path(f"/proc/{pid}/environ").read_text().split("\0")]
    return pid


def test_ten_kills_and_a_checkpoint_signal_change_no_weight(box):
    rng = random.Random(SEED)
    box.run(f"rankrun {TRAIN} --checkpoint calm.pt", timeout=TORCH_TIMEOUT_SECS)

    launcher = box.start(
        f"rankrun --max-restarts {KILLS} --restart-backoff off --report r.json {TRAIN}")
    # The rest of the steps are slack, for a test that is slower than the workers.
    for attempt, step in enumerate(sorted(rng.sample(range(STEPS // 5), KILLS))):
        launcher.wait_for(lambda: len(steps(launcher, "starting at")) > attempt
                          and max(steps(launcher, "saved"), default=-1) >= step,
                          TORCH_TIMEOUT_SECS)
        victim = pid_of_rank(box, rng.randrange(2))
        let_time_pass(rng.uniform(0, 0.01))
        os.kill(victim, signal.SIGKILL)
    launcher.wait_for(lambda: len(steps(launcher, "starting at")) > KILLS, TORCH_TIMEOUT_SECS)
    os.kill(pid_of_rank(box, 1), signal.SIGUSR1)
    launcher.exits(0, TORCH_TIMEOUT_SECS)
    assert box.json("r.json")["restarts"] == KILLS
    assert 0 < steps(launcher, "starting at")[-1] < steps(launcher, "saved")[-1] < STEPS

    box.run(f"rankrun {TRAIN}", timeout=TORCH_TIMEOUT_SECS)
    shown = box.run([box.env["PYTHON_EXEC"], "-c", SHOW_WEIGHTS, "calm.pt", "checkpoint.pt"],
                    timeout=TORCH_TIMEOUT_SECS)
    calm, disturbed = shown.out.splitlines()
    assert calm.startswith(f"{STEPS} ") and disturbed == calm
