"""Lightning on a workstation. slurm/test_frameworks_on_slurm.py has several nodes."""

import pytest

from harness.frameworks import (FRAMEWORK_TIMEOUT_SECS, assert_one_world,
                                assert_straggler_and_hang_are_named, column, outcomes)
from harness.waiting import wait_until

pytestmark = pytest.mark.usefixtures("torch_frameworks")
TWO = "rankrun --nproc-per-node 2"


def test_trainer_and_fabric_form_one_world(box):
    launcher = box.run(f"{TWO} lightning_fit.py fit alone fabric", timeout=FRAMEWORK_TIMEOUT_SECS)
    for name in "trainer", "fabric":
        assert_one_world(outcomes(box, name), 2, samples=48)
    assert column(outcomes(box, "alone"), "world") == [1]
    assert len(launcher.messages) == 1


def test_one_device_on_every_rank_is_obeyed_with_a_warning(box):
    launcher = box.run(f"{TWO} lightning_fit.py apart", timeout=FRAMEWORK_TIMEOUT_SECS)
    assert column(outcomes(box, "trainer"), "world") == [1, 1]
    launcher.says("none has joined a process group.*devices=1")


def test_a_straggler_and_a_hang_are_named(box):
    assert_straggler_and_hang_are_named(box, "lightning_fit.py long")


def test_the_handler_of_sigterm_waits_for_no_other_rank(box):
    box.start("rankrun --nproc-per-node 2 --preload auto --shutdown-timeout 1 "
              "lightning_fit.py term")
    [record] = wait_until(lambda: outcomes(box, "terminated"), "rank 1 to handle the signal",
                          FRAMEWORK_TIMEOUT_SECS)
    assert record["noted"]
