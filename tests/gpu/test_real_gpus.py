"""What the other tests show on imitations of a GPU, here with CUDA and NCCL."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.preload import assert_no_warning, preload, was_forked
from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.stalls import assert_no_alarm, ranks_of, release, start_and_hold, status_when
from harness.workers import assert_world, values


def run(box, arguments, code=0):
    return box.run(f"rankrun {arguments}", code, TORCH_TIMEOUT_SECS)


def describe_ranks(box, gpus, flags=""):
    """Runs an all_reduce, and checks that rank N ran on GPU N."""
    launcher = run(box, f"--nproc-per-node gpu {flags} real_gpu.py describe")
    ranks = sorted((json.loads(line) for line in launcher.out.splitlines() if line.startswith("{")),
                   key=lambda facts: facts["rank"])
    assert [facts["uuid"] for facts in ranks] == gpus
    assert {facts["total"] for facts in ranks} == {sum(range(len(gpus) + 1))}
    return launcher, ranks


@pytest.mark.parametrize("visible", [
    None, "", "0", "1,0", "0,", "0, 1", "0,0", "-1", "0,-1,1", "0,99", "99,0", "none",
    "{first}", "{first:.12}", "{last},{first}", "{first},GPU-ffffffff", "GPU-ffffffff"])
def test_gpus_are_counted_as_pytorch_counts_them(box, gpus, visible):
    if visible is not None:
        box.env["CUDA_VISIBLE_DEVICES"] = visible.format(first=gpus[0], last=gpus[-1])
    count = int(box.run([sys.executable, "-c", "import torch; print(torch.cuda.device_count())"],
                        timeout=TORCH_TIMEOUT_SECS).out)
    run(box, "--nproc-per-node gpu record.py", 0 if count else 2)
    assert len(box.workers()) == count


def test_nccl_adds_up_the_ranks(box, gpus):
    launcher, _ = describe_ranks(box, gpus)
    assert_world(box.workers(), len(gpus))
    assert_no_alarm(launcher)


def test_the_ddp_example_trains(box, gpus):
    box.copy_examples()
    run(box, "--nproc-per-node gpu train.py").prints(f"world size {len(gpus)}: equal weights")


def test_with_a_virtual_local_rank_each_worker_sees_only_its_gpu(box, gpus):
    _, ranks = describe_ranks(box, gpus, "--virtual-local-rank")
    assert {facts["visible"] for facts in ranks} == {1}
    assert set(values(box.workers(), "LOCAL_RANK")) == {"0"}


def cpus_near(uuid):
    """The CPUs that this process may use on the GPU's NUMA node."""
    address = subprocess.check_output(
        ["nvidia-smi", f"--id={uuid}", "--query-gpu=pci.bus_id", "--format=csv,noheader"],
        text=True).strip().lower()
    # nvidia-smi gives the PCI domain eight digits, and the kernel gives it four.
    node_file = Path("/sys/bus/pci/devices", address[4:], "numa_node")
    if not node_file.exists():
        pytest.skip(f"needs {node_file}")
    node = Path(f"/sys/devices/system/node/node{max(int(node_file.read_text()), 0)}")
    return {int(cpu.name[3:]) for cpu in node.glob("cpu[0-9]*")} & os.sched_getaffinity(0)


def test_numa_binding_gives_each_worker_the_cpus_near_its_gpu(box, gpus):
    expected = [cpus_near(uuid) for uuid in gpus]
    _, ranks = describe_ranks(box, gpus, "--numa-binding node")
    assert [set(facts["cpus"]) for facts in ranks] == expected


def test_exclusive_numa_binding_shares_no_cpu(box, gpus, two_gpus):
    nearby = [cpus_near(uuid) for uuid in gpus]
    _, ranks = describe_ranks(box, gpus, "--numa-binding exclusive")
    assert all(set(facts["cpus"]) <= cpus for facts, cpus in zip(ranks, nearby))
    taken = [cpu for facts in ranks for cpu in facts["cpus"]]
    assert len(taken) == len(set(taken))


def test_a_step_is_timed_on_the_gpu_although_the_host_runs_ahead(box):
    launcher, measured = start_and_hold(
        box, "--stragglers report real_gpu.py train_and_wait_for_input")
    [rank] = ranks_of(status_when(box, lambda status: status["step"] == 100))
    assert rank["own_seconds"] == pytest.approx(measured["step_seconds"], rel=0.25)
    assert_no_alarm(release(launcher))


@pytest.mark.parametrize("training, stragglers", [
    ("train_evenly", []), ("train_slowly_on_rank_1", [1])])
def test_only_a_slow_gpu_is_a_straggler(box, two_gpus, training, stragglers):
    run(box, f"--nproc-per-node 2 --stragglers report --report r.json real_gpu.py {training}")
    assert [each["rank"] for each in box.json("r.json")["stragglers"]] == stragglers


def test_a_loop_that_only_feeds_the_gpu_is_no_hang(box):
    assert_no_alarm(run(box, "--nproc-per-node gpu --hang-timeout 5 real_gpu.py feed_gpu"))


def assert_hang(box, arguments, rank, function):
    launcher = run(box, f"--hang-timeout 5 --report r.json {arguments}", 124)
    launcher.says(rf"hang-timeout\): rank {rank} \(\S+\) is in {function},")
    assert box.json("r.json")["cause"].items() >= {"kind": "hang", "rank": rank}.items()
    box.assert_no_process_left()


def test_a_kernel_that_outlasts_the_timeout_is_a_hang(box):
    assert_hang(box, "real_gpu.py wait_for_long_kernel", 0, "wait_for_long_kernel")


def test_the_rank_that_nccl_waits_for_is_named(box, two_gpus):
    assert_hang(box, "--nproc-per-node 2 real_gpu.py hang_on_rank_1", 1, "load_batch")


def test_nccls_watchdog_blames_the_rank_that_it_waited_for(box, two_gpus):
    box.env["NCCL_WAIT_SECONDS"] = "20"
    run(box, "--nproc-per-node 2 --hang-warn off --report r.json real_gpu.py hang_on_rank_1",
        134).says(r"rank 1 \(\S+\) is in load_batch.* rank 0 \(\S+\) was aborted at real_gpu.py")
    assert box.json("r.json")["cause"].items() >= {"kind": "hang", "rank": 1}.items()


@pytest.mark.parametrize("mode", ["auto", "live"])
def test_a_hang_at_another_nccl_collective_shows_both_calls(box, two_gpus, mode):
    run(box, f"--nproc-per-node 2 --collectives {mode} --hang-timeout 10 real_gpu.py "
        "other_operation_on_rank_1", 124).says(
        r"rank 0 called all_reduce\(float32\[4\]\) at real_gpu.py", "rank 1 called broadcast")


def test_hooks_on_nccl_find_a_wrong_dtype(box, two_gpus):
    run(box, "--nproc-per-node 2 --collectives live real_gpu.py other_dtype_on_rank_1").says(
        r"rank 1 called all_reduce\(int32\[4\]\)")


@pytest.mark.parametrize("training", ["train_evenly", "train_compiled"])
def test_hooks_on_nccl_raise_no_alarm_in_a_healthy_run(box, two_gpus, training):
    assert_no_alarm(run(box, f"--nproc-per-node 2 --collectives live real_gpu.py {training}"))


def test_preloaded_workers_can_start_cuda(box, gpus):
    flag = preload(box, "import torch, torch._dynamo\nassert torch.cuda.is_available()")
    launcher, _ = describe_ranks(box, gpus, flag)
    assert_no_warning(launcher)
    assert [was_forked(worker) for worker in box.workers()] == [True] * len(gpus)


def test_workers_start_fresh_if_a_preloaded_module_has_started_cuda(box, gpus):
    flag = preload(box, "import torch\ntorch.ones(1, device='cuda')")
    launcher, _ = describe_ranks(box, gpus, flag)
    launcher.says("warning: --preload .*CUDA.*fresh interpreters")
    assert [was_forked(worker) for worker in box.workers()] == [False] * len(gpus)
