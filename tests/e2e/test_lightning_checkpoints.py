"""Which checkpoint each fit resumes from. Each launch here stands for one start of a job."""

import signal
import time

import pytest

from harness.frameworks import FRAMEWORK_TIMEOUT_SECS, column, outcomes
from harness.nodes import step_variables

pytestmark = pytest.mark.usefixtures("torch_frameworks")


def start(box, signal_at=":0", job=4711, name="TERM", **variables):
    for record in box.dir.glob("*.outcome"):
        record.unlink()
    return box.start(f"rankrun --checkpoint-signal {name}@1 lightning_fit.py folds", env={
        **step_variables(0, 1, "localhost", job), "SIGNAL_AT": signal_at,
        "SLURM_JOB_END_TIME": str(int(time.time()) + 3600), **variables})


def interrupt(box, signal_at, number=signal.SIGTERM, **options):
    launcher = start(box, signal_at, name=number.name, **options)
    launcher.wait_for(lambda: outcomes(box, "waiting"), FRAMEWORK_TIMEOUT_SECS)
    launcher.signal(number)
    return launcher.exits(0, FRAMEWORK_TIMEOUT_SECS)


def test_each_fit_resumes_only_its_own_checkpoint(box):
    interrupt(box, "1:3").says("saved step 4 in .*/hpc_ckpt_1.ckpt, and exits")
    assert outcomes(box, "fitted") == []

    interrupt(box, "2:6")
    assert column(outcomes(box, "start"), "step") == [4, 0]
    first, = outcomes(box, "fitted")

    start(box).exits(0, FRAMEWORK_TIMEOUT_SECS)
    assert column(outcomes(box, "start"), "step") == [7]
    assert outcomes(box, "fitted")[0] == first
    assert column(outcomes(box, "fitted"), "step") == [10, 10]

    start(box, job=4712).exits(0, FRAMEWORK_TIMEOUT_SECS)
    assert column(outcomes(box, "start"), "step") == [0, 0]


def test_ckpt_path_last_finds_the_checkpoint(box):
    interrupt(box, "1:3", CKPT_PATH="last")
    start(box, CKPT_PATH="last").exits(0, FRAMEWORK_TIMEOUT_SECS)
    assert column(outcomes(box, "start"), "step") == [4]


def test_a_usr1_sent_by_hand_saves_but_does_not_end_the_training(box):
    interrupt(box, "1:3", signal.SIGUSR1).says("saved step 4 in .*, and trains on")
    assert column(outcomes(box, "start"), "step") == [0, 0]
    assert column(outcomes(box, "fitted"), "step") == [10, 10]


def test_a_sites_signal_adds_no_handler(box):
    """The user has not asked for a script that ends early, and perhaps is never requeued."""
    box.write_site_config("launch: {checkpoint_signal: USR1@1}")
    box.write("show.py", "from _rankrun_probe import frameworks as f; print(f.CHECKPOINT_SIGNAL)")
    env = {**step_variables(0, 1, "localhost"),
           "SLURM_JOB_END_TIME": str(int(time.time()) + 3600)}
    assert box.run("rankrun show.py", env=env).out == "0\n"
    assert box.run("rankrun --checkpoint-signal USR2@1 show.py", env=env).out == "12\n"
