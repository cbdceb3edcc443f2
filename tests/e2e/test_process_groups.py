"""A second default process group in one attempt, and one that lasts until Python exits."""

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


def test_gloo_frees_its_tensors_before_python_exits(box, torch_frameworks):
    """The frameworks' environment is used for its Python 3.12, since 3.13.8 no longer aborts."""
    box.write("w.py", """
import os, threading, time, torch, torch.distributed as dist
class SlowToFree:
    def __del__(self):
        freeing.set()
        end = time.thread_time() + 0.02
        while time.thread_time() < end:
            pass
        os.write(1, b"freed\\n")
freeing = threading.Event()
dist.init_process_group("gloo")
store = dist.distributed_c10d._get_default_store()
if dist.get_rank() == 0:
    tensor = torch.ones(4)
    tensor.owner = SlowToFree()
    dist.all_reduce(tensor, async_op=True)
    del tensor
    store.set("only gloo has the tensor", "1")
    freeing.wait()
else:
    store.get("only gloo has the tensor")
    dist.all_reduce(torch.ones(4))
""")
    assert box.run(f"{TWO} w.py", timeout=TORCH_TIMEOUT_SECS).out == "freed\n"
