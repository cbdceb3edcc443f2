"""The environments with training frameworks that contrib/setup.sh makes."""

import os
from pathlib import Path

import pytest

from .isolation import require_root

FRAMEWORKS = Path(os.environ.get("RANKRUN_FRAMEWORKS", "/opt/rankrun-frameworks"))
# Importing a framework on many ranks of a small, busy machine is slow.
FRAMEWORK_TIMEOUT_SECS = 300


def use_frameworks(box, name):
    """Makes the sandbox's python that of the environment torch, jax or ray."""
    require_root("a network in which JAX and Ray cannot look for a cloud's metadata server")
    folder = FRAMEWORKS / name
    if not (folder / "bin/python").exists():
        pytest.skip(f"needs the environment {folder}; run contrib/setup.sh")
    box.env["PATH"] = box.env["PATH"].replace(":", f":{folder}/bin:", 1)
