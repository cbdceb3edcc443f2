"""The fixtures of the tests of pip install.

RANKRUN_WHEELS names the folder that contrib/packaging/build-wheels.sh has filled.
"""

import os
from pathlib import Path

import pytest

from harness.isolation import USER_ID, admin, as_user
from harness.wheels import PIP_INSTALL, python_3_8


@pytest.fixture(scope="session")
def wheels():
    if not os.environ.get("RANKRUN_WHEELS"):
        pytest.skip("RANKRUN_WHEELS is not set; .ci/run builds the wheels and sets it")
    return Path(os.environ["RANKRUN_WHEELS"]).resolve()


@pytest.fixture(scope="session")
def prefix(scratch, wheels):
    """A virtual environment of Python 3.8, with the wheel that pip has chosen."""
    folder = scratch / "venv"
    folder.mkdir()
    os.chown(folder, USER_ID, -1)
    admin(*as_user(), python_3_8(), "-m", "venv", "--without-pip", "--system-site-packages", folder)
    admin(*as_user(), folder / "bin/python", *PIP_INSTALL.split(), "--find-links", wheels,
          "rankrun", cwd=folder)
    return folder
