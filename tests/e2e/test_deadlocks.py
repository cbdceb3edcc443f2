"""Hang limits before the first step apply only while every rank waits for the others."""

import pytest

from harness.nodes import all_exit, start_static
from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.stalls import assert_no_alarm

pytestmark = pytest.mark.usefixtures("new_torch")

START = """\
import os, subprocess, sys, threading, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
rank, store = dist.get_rank(), dist.distributed_c10d._get_default_store()
"""


def run(box, body, code, flags="--hang-timeout 1.5"):
    box.write("w.py", START + body)
    return box.run(f"rankrun --nproc-per-node 3 --preload torch --report r.json {flags} w.py",
                   code, TORCH_TIMEOUT_SECS)


def test_a_barrier_on_one_rank_before_ddp_is_named_on_two_nodes(box, network):
    box.write("w.py", START + "if rank == 0: dist.barrier()\n"
              "torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))")
    launchers = start_static(box, "--nproc-per-node 2 --preload torch --hang-warn 1 "
                             "--hang-timeout 3 --report rNODE.json w.py", hosts=network.hosts(2))
    all_exit(launchers, 124, timeout=TORCH_TIMEOUT_SECS)[0].says(
        r"warning: no progress for \S+ rank 0 \(node1\) is out of step",
        r"rank 0 called barrier\(\) at w.py:4",
        r"ranks 1-3 called all_gather\(.*\) in DistributedDataParallel, at w.py:5")
    assert box.json("r1.json")["cause"].items() >= {"kind": "hang", "rank": 0}.items()
    assert "never applied" not in launchers[0].err + launchers[1].err


@pytest.mark.parametrize("wait, place", [
    ("store.get('never')", "the store"), ("dist.new_group()", "new_group"),
    ("dist.irecv(torch.ones(1), 1).wait()", "Work.wait")])
def test_a_rank_that_waits_elsewhere_is_named(box, wait, place):
    run(box, f"if rank == 0: {wait}\ndist.barrier()", 124).says(
        rf"hang-timeout\): rank 0 \(\S+\) waits in {place}, from <module>, w.py:4")


def test_a_node_whose_workers_have_exited_does_not_hide_a_deadlock(box, network):
    box.write("w.py", START + "dist.barrier()\nif rank == 0: store.wait(['never'])")
    all_exit(start_static(box, "--hang-timeout 1.5 w.py", hosts=network.hosts(2)), 124,
             timeout=TORCH_TIMEOUT_SECS)


SLOW_START = """\
def download():
    time.sleep(2.5)
def wait_for_child():
    subprocess.Popen(["sleep", "2.5"])
    os.wait()
def hold_lock():
    __import__("ctypes").PyDLL(None).usleep(2500000)
def compute_in_thread():
    def compute(end=time.time() + 2.5):
        while time.time() < end:
            torch.ones(100, 100) @ torch.ones(100, 100)
        connect().set("done", "1")
    threading.Thread(target=compute).start()
    connect().wait(["done"])
def download_in_child():
    command = "for i in $(seq 25); do head -c 200000 /dev/zero; sleep 0.1; done | cat >data"
    def download():
        subprocess.run(command, shell=True)
        connect().set("downloaded", "1")
    threading.Thread(target=download).start()
    connect().wait(["downloaded"])
def connect():
    return dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
for prepare in download, wait_for_child, hold_lock, compute_in_thread, download_in_child:
    if rank == 0:
        prepare()
    dist.barrier()
# Each rank is now nearly always seen in this one collective.
end, is_over = time.time() + 2.5, torch.zeros(1)
while not is_over:
    dist.all_reduce(is_over.fill_(time.time() > end))
__import__("rankrun").progress()
os._exit(0)
"""


def test_no_slow_start_is_a_deadlock(box):
    assert_no_alarm(run(box, SLOW_START, 0, "--hang-timeout 1"))
