"""Times all-reduces between two nodes, for rankrun --check.

Our stdin is a socket to launcher/check_worker. We first send {"gpus": N}. Each line that
comes is then the order for one test, which we answer with {"rate": BYTES_A_SECOND} or
{"problem": TEXT}. A test runs in forked processes, one for each GPU. So PyTorch is imported
only once, and a test that hangs can be killed.
"""
from __future__ import annotations

import importlib
import json
import multiprocessing
import os
import time
from datetime import timedelta
from multiprocessing.connection import Connection, wait
from typing import Any, Dict

torch: Any = importlib.import_module("torch")
dist: Any = importlib.import_module("torch.distributed")
Order = Dict[str, Any]
Answer = Dict[str, Any]

# NCCL alone may take ten seconds to start on two nodes of eight GPUs.
TIMEOUT_SECONDS = {"gloo": 15, "nccl": 30}
FIRST_BYTES = 1 << 16
MOST_BYTES = {"gloo": 1 << 24, "nccl": 1 << 28}
# The tensor grows only until an all-reduce takes this long, so a slow link ends in time.
LONG_ENOUGH_SECONDS = 0.1
REPEATS = 3


def time_all_reduce(size: int, device: str) -> float:
    """Return the seconds of the slowest rank, so that all ranks take the same next step."""
    tensor = torch.ones(size // 4, device=device)
    # Reading a value waits for the GPU.
    tensor[-1].item()
    start = time.perf_counter()
    dist.all_reduce(tensor)
    tensor[-1].item()
    seconds = torch.tensor([time.perf_counter() - start], device=device)
    if not bool((tensor == dist.get_world_size()).all()):
        raise ArithmeticError("the sum is wrong")
    dist.all_reduce(seconds, op=dist.ReduceOp.MAX)
    return float(seconds.item())


def measure(order: Order, index: int) -> float:
    backend, rank = order["backend"], order["first_rank"] + index
    device = f"cuda:{index}" if backend == "nccl" else "cpu"
    if backend == "nccl":
        torch.cuda.set_device(index)
    timeout = timedelta(seconds=2 * TIMEOUT_SECONDS[backend])
    store = dist.TCPStore(order["host"], order["port"], order["world_size"], rank == 0, timeout)
    dist.init_process_group(
        backend, store=store, rank=rank, world_size=order["world_size"], timeout=timeout)
    # The first call also makes the connections.
    size = FIRST_BYTES
    time_all_reduce(size, device)
    while size < MOST_BYTES[backend] and time_all_reduce(size, device) < LONG_ENOUGH_SECONDS:
        size *= 4
    return size / min(time_all_reduce(size, device) for _ in range(REPEATS))


def run_rank(order: Order, index: int, results: Connection) -> None:
    try:
        results.send({"rate": measure(order, index)})
    except Exception as error:
        lines = str(error).strip().splitlines() or [""]
        # NCCL gives its own reason in the last line.
        reason = lines[-1] if "Last error" in str(error) else lines[0]
        results.send({"problem": f"{type(error).__name__}: {reason[:200]}"})
    # The peer may still be in its last call, which our exit would break.
    time.sleep(TIMEOUT_SECONDS[order["backend"]])
    os._exit(0)


def collect(readers: list[Connection], seconds: int) -> Answer:
    deadline = time.monotonic() + seconds
    answer: Answer = {}
    while readers and "problem" not in answer:
        ready = wait(readers, max(deadline - time.monotonic(), 0))
        if not ready:
            return {"problem": f"it has not ended within {seconds}s"}
        reader = next(reader for reader in readers if reader in ready)
        readers.remove(reader)
        try:
            answer = reader.recv()
        except EOFError:
            return {"problem": "a process has crashed"}
    return answer


def start_ranks(order: Order) -> list[Connection]:
    readers: list[Connection] = []
    context = multiprocessing.get_context("fork")
    for index in range(order["processes"]):
        reader, writer = context.Pipe(duplex=False)
        context.Process(target=run_rank, args=(order, index, writer), daemon=True).start()
        writer.close()
        readers.append(reader)
    return readers


def kill_ranks() -> None:
    for child in multiprocessing.active_children():
        child.kill()


def main() -> None:
    # Counting by NVML leaves CUDA untouched, which it must be before a fork.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    if not dist.is_available():
        return
    gpus = torch.cuda.device_count() if dist.is_nccl_available() else 0
    os.write(0, json.dumps({"gpus": gpus}).encode())
    for line in open(0, closefd=False):
        kill_ranks()
        order = json.loads(line)
        answer = collect(start_ranks(order), TIMEOUT_SECONDS[order["backend"]])
        os.write(0, json.dumps(answer).encode())
    kill_ranks()


main()
