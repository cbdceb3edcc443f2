"""The health checks and --check, with NVIDIA's own NVML and NCCL."""

import re
import subprocess

from harness.pytorch import TORCH_TIMEOUT_SECS

ILLEGAL_ADDRESS = """\
import torch
memory = torch.zeros(1 << 20, device="cuda")
print(memory[torch.tensor([1 << 40], device="cuda")].item())
"""
MOST_MEMORY = """\
import os, torch
memory = torch.empty(int(0.8 * torch.cuda.mem_get_info()[1]), dtype=torch.uint8, device="cuda")
os._exit(int(os.environ["TORCHELASTIC_RESTART_COUNT"]) < 2)
"""


def run(box, arguments, code=0):
    return box.run(f"rankrun --report r.json {arguments}", code, TORCH_TIMEOUT_SECS)


def test_check_passes_the_gpus_and_agrees_with_nvidia_smi(box, gpus):
    heading, row = [re.split(" {2,}", line) for line in run(box, "--check").out.splitlines()]
    name, driver = subprocess.check_output(
        ["nvidia-smi", f"--id={gpus[0]}", "--query-gpu=name,driver_version",
         "--format=csv,noheader"],
        text=True).strip().split(", ")
    assert (row[1], row[3], heading[5]) == ("ok", driver, "GB/s (nccl)")
    assert name in row[2] and float(row[5]) > 0 and "not checked" not in row[6]


def test_a_fault_of_the_program_is_not_held_against_the_gpu(box):
    box.write("train.py", ILLEGAL_ADDRESS)
    run(box, "--health enforce train.py", 1)
    assert box.json("r.json")["bad_nodes"] == []


def test_restarted_workers_get_all_the_memory_again(box):
    box.write("train.py", MOST_MEMORY)
    launcher = run(box, "--health enforce --max-restarts 2 --restart-backoff off train.py")
    assert "out of memory" not in launcher.err and "warning" not in launcher.err
