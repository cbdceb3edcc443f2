"""The PyTorch installations that contrib/setup.sh makes."""

import os
from pathlib import Path

import pytest

NEW_TORCH = Path(os.environ.get("RANKRUN_TORCH_ENV", "/opt/rankrun-torch"))
DEBIAN_TORCH = Path("/usr/lib/python3/dist-packages/torch")
# Importing PyTorch on many ranks of a small, busy machine is slow.
TORCH_TIMEOUT_SECS = 180


def use_torch(box, version):
    """Makes the sandbox's python the one that has this PyTorch."""
    if version == "debian":
        if not DEBIAN_TORCH.exists():
            pytest.skip("needs python3-torch; run contrib/setup.sh")
        box.env["PYTHON_EXEC"] = "/usr/bin/python3"
    else:
        if not (NEW_TORCH / "bin/torchrun").exists():
            pytest.skip(f"needs PyTorch 2.14 in {NEW_TORCH}; run contrib/setup.sh")
        box.env["PATH"] = box.env["PATH"].replace(":", f":{NEW_TORCH}/bin:", 1)
