"""The fixtures of the tests that need real NVIDIA GPUs. run.sh runs them."""

import os
import site
import subprocess
import sys

import pytest

INHERITED_VARIABLES = ("CUDA_", "NCCL_", "NVIDIA_", "LD_LIBRARY_PATH", "PYTHONPATH")
LIST_GPUS = """\
import torch
for index in range(torch.cuda.device_count()):
    print(f"GPU-{torch.cuda.get_device_properties(index).uuid}")
"""


@pytest.fixture(scope="session")
def gpus():
    """The UUIDs of the GPUs that the tests may use, in PyTorch's order."""
    uuids = subprocess.check_output([sys.executable, "-c", LIST_GPUS], text=True).split()
    assert uuids, f"the PyTorch of {sys.executable} finds no GPU"
    return uuids


@pytest.fixture
def two_gpus(gpus):
    if len(gpus) < 2:
        pytest.skip("needs two GPUs")


@pytest.fixture(autouse=True)
def active_torch(box, gpus):
    """Workers use the Python that runs pytest, and talk over loopback only."""
    box.env.update({name: value for name, value in os.environ.items()
                    if name.startswith(INHERITED_VARIABLES)})
    box.env.update(PYTHON_EXEC=sys.executable, PYTHONUSERBASE=site.getuserbase(),
                   NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
