"""A second default process group in one attempt."""

import pytest

from harness.pytorch import TORCH_TIMEOUT_SECS

TWO = "rankrun --nproc-per-node 2"


def sums(launcher):
    return sorted(int(line.split()[1]) for line in launcher.out.splitlines()
                  if line.startswith("sum "))


def test_init_after_destroy(box, each_torch):
    launcher = box.run(f"{TWO} process_groups.py 4", timeout=TORCH_TIMEOUT_SECS)
    assert sums(launcher) == [2, 2, 4, 4, 6, 6, 8, 8]


def test_init_after_destroy_while_rank_0_serves_the_store(box, new_torch):
    box.write("quick.py", """
import torch.distributed as dist
for _ in range(30):
    dist.init_process_group("gloo")
    dist.barrier()
    dist.destroy_process_group()
""")
    assert "c10d" not in box.run(f"{TWO} --no-store quick.py", timeout=TORCH_TIMEOUT_SECS).err


@pytest.mark.usefixtures("new_torch")
def test_programs_in_turn_after_one_that_ran_on_rank_0_alone(box):
    box.write("stages.sh", """#!/bin/sh -e
        [ $RANK != 0 ] || WORLD_SIZE=1 python process_groups.py 1
        python process_groups.py 1
        [ $RANK != 0 ] || sleep 2
        python process_groups.py 1""")
    launcher = box.run(f"{TWO} --no-python ./stages.sh", timeout=TORCH_TIMEOUT_SECS)
    assert sums(launcher) == [1, 2, 2, 2, 2]
