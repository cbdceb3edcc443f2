"""Hydra on a workstation. slurm/test_frameworks_on_slurm.py has several nodes."""

import pytest

from harness.frameworks import FRAMEWORK_TIMEOUT_SECS, column, outcomes

pytestmark = pytest.mark.usefixtures("torch_frameworks")
TWO = "rankrun --nproc-per-node 2"


def folders(box):
    return column(outcomes(box, "hydra"), "folder")


def test_multirun_has_one_folder_and_one_process_group_for_each_job(box):
    box.run(f"{TWO} hydra_app.py --multirun +train=true +number=1,2,3",
            timeout=FRAMEWORK_TIMEOUT_SECS)
    sweep, = (path.relative_to(box.dir) for path in box.dir.glob("multirun/*/*"))
    assert folders(box) == [f"{sweep}/{job}" for job in range(3)] * 2
    assert column(outcomes(box, "hydra"), "total") == [2, 4, 6] * 2


def test_programs_in_turn_do_not_overwrite_each_other(box):
    """Rank 0 also runs a program of its own first, and rank 1 always comes last."""
    box.write("stages.sh", """#!/bin/sh -e
        [ $RANK != 0 ] || python hydra_app.py +stage=prepare
        for turn in 1 2; do sleep 1; rankctl barrier; python hydra_app.py +rank=$RANK; done""")
    box.run(f"{TWO} --no-python ./stages.sh", timeout=FRAMEWORK_TIMEOUT_SECS)
    own, first, second, *of_rank_1 = folders(box)
    assert of_rank_1 == [first, second]
    assert len({own, first, second}) == 3


def test_the_users_folder_wins(box):
    box.run(f"{TWO} hydra_app.py hydra.run.dir=mine/${{rankrun.rank}}")
    assert folders(box) == ["mine/0", "mine/1"]


@pytest.mark.parametrize("flags", ["--no-probe", "--shards 2 --shard-dir out"])
def test_hydra_is_left_alone_without_the_probe_and_under_shards(box, flags):
    box.write("clock.py", "import sys, hydra.core.utils\n"
                          "sys.stdout.write(hydra.core.utils.datetime.__module__ + '\\n')")
    launcher = box.run(
        f"{TWO} {flags} --no-python sh -c 'python clock.py | tee $RANKRUN_SHARD_OUT'")
    assert launcher.out.split() == ["datetime"] * 2
