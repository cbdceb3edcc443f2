"""A second default process group in one attempt, and the end of one as Python exits."""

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


@pytest.mark.parametrize("group", ["None", "dist.new_group()"])
def test_a_rank_closes_its_connections_early_after_a_gloo_error(box, new_torch, group):
    """Rank 1 waits for rank 0, and rank 2 for rank 1, whose teardown lasts until 2 has woken."""
    box.write("w.py", f"""
import os, signal, time, torch, torch.distributed as dist
class Teardown:
    def __del__(self, exists=os.access, sleep=time.sleep, write=os.write):
        while not exists("woken2", 0):
            sleep(0.01)
        write(1, b"torn down\\n")
signal.signal(signal.SIGTERM, signal.SIG_IGN)
dist.init_process_group("gloo")
rank, group = dist.get_rank(), {group}
dist.barrier()
if rank == 0:
    raise ValueError("the cause")
if rank == 1:
    import ctypes
    # An extra reference keeps the group open, as a DDP model does.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(group or dist.group.WORLD))
    teardown = Teardown()
try:
    dist.recv(torch.ones(1), rank - 1, group)
finally:
    open(f"woken{{rank}}", "w").close()
""")
    launcher = box.run("rankrun --nproc-per-node 3 --report r.json w.py", code=1,
                       timeout=TORCH_TIMEOUT_SECS)
    assert launcher.out == "torn down\n"
    assert box.json("r.json")["cause"]["rank"] == 0
