"""A watchdog or a timeout ends the ranks that wait, and the verdict names the one that did not."""

import pytest

from harness.frameworks import use_frameworks
from harness.mismatch import place_of
from harness.nodes import all_exit, start_static
from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.stalls import WARM

pytestmark = pytest.mark.usefixtures("new_torch")


def run(box, arguments, code=134):
    return box.run(f"rankrun {WARM} --hang-warn off --report r.json {arguments}", code,
                   TORCH_TIMEOUT_SECS)


def test_the_rank_that_an_aborted_one_waited_for_is_blamed_on_two_nodes(box, network):
    launchers = start_static(box, f"--nproc-per-node 2 {WARM} --hang-warn off --report rNODE.json "
                             "watchdog.py waiting", hosts=network.hosts(2))
    for node, launcher in enumerate(all_exit(launchers, 134, timeout=TORCH_TIMEOUT_SECS)):
        launcher.says(r"rank 3 \(node2\) is in load_batch, watchdog.py:\d+; rank 0 \(node1\) was "
                      f"aborted at {place_of('watchdog.py', 'all_reduce')} while it waited")
        assert box.json(f"r{node}.json")["cause"].items() >= {
            "kind": "hang", "rank": 3, "node": "node2"}.items()


def test_the_spare_replaces_the_awaited_node_and_not_the_aborted_one(box, network):
    launchers = start_static(box, "--nnodes 2 --spares 1 --max-restarts 1 watchdog.py waiting",
                             count=3, hosts=network.hosts(3))
    all_exit(launchers, 0, timeout=TORCH_TIMEOUT_SECS)[0].says("node2 is set aside")
    assert "node1 is set aside" not in launchers[0].err


def test_a_timeout_blames_the_rank_that_was_waited_for(box):
    run(box, "--nproc-per-node 4 out_of_step.py sleep 2", 1).says(
        rf"^rankrun: rank 2 \(\S+\) is in <module>, {place_of('out_of_step.py', 'sleep')}; "
        r"rank \d \(\S+\) timed out at")
    assert box.json("r.json")["cause"].items() >= {"kind": "hang", "rank": 2}.items()


def test_a_rank_is_blamed_though_the_request_for_its_stack_wakes_it(box):
    run(box, "--nproc-per-node 4 out_of_step.py sleep_with_lock 2", 1)
    assert box.json("r.json")["cause"].items() >= {"kind": "hang", "rank": 2}.items()


def test_a_timeout_inside_the_scripts_own_error_is_still_a_wait(box):
    box.write("w.py", """\
import datetime, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
dist.barrier()
dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=2))
if dist.get_rank() == 1:
    time.sleep(900)
try:
    dist.all_reduce(torch.ones(1))
except RuntimeError as error:
    raise ValueError("the step failed") from error
""")
    run(box, "--nproc-per-node 3 w.py", 1)
    assert box.json("r.json")["cause"].items() >= {"kind": "hang", "rank": 1}.items()


SUBGROUP = """\
import datetime, sys, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
rank, case = dist.get_rank(), sys.argv[1]
dist.barrier()
group = dist.new_group([0, 3], timeout=datetime.timedelta(seconds=5))
if rank == 0:
    if case == "all_reduce":
        dist.all_reduce(torch.ones(1), group=group)
    else:
        dist.recv(torch.ones(1), 3, group=group)
if rank == 3 and case == "pipeline":
    dist.recv(torch.ones(1), 2)
if rank == 1 or rank == {"pipeline": 2, "no_send": None}.get(case, 3):
    time.sleep(900)
dist.barrier()
"""


@pytest.mark.parametrize("case, has_hook, kind, rank", [
    ("all_reduce", True, "hang", 3), ("all_reduce", False, "hang", 3),
    ("pipeline", True, "hang", 2), ("no_send", True, "exit", 0)])
def test_a_timeout_in_a_subgroup_blames_no_unrelated_rank(box, case, has_hook, kind, rank):
    if not has_hook:
        use_frameworks(box, "torch")
    box.write("w.py", SUBGROUP)
    run(box, f"--nproc-per-node 4 w.py {case}", 1)
    assert box.json("r.json")["cause"].items() >= {"kind": kind, "rank": rank}.items()


def test_on_a_gpu_a_rank_may_have_waited_anywhere(box):
    run(box, "--nproc-per-node 2 watchdog.py gpu_waiting").says(
        rf"rank 1 \(\S+\) is in load_batch.* aborted at {place_of('watchdog.py', 'read_loss')}")


@pytest.mark.parametrize("case", ["gpu_error", "cpu_crash"])
def test_a_rank_that_had_not_waited_is_blamed_itself_at_its_main_threads_line(box, case):
    run(box, f"--nproc-per-node 2 watchdog.py {case}").says(
        "rank 0 .* failed first: killed by SIGABRT", f"  {place_of('watchdog.py', 'read_loss')}:")
