"""contrib/run-example.sh, and the scripts that build beside a build in the source folder."""

import os
import re
import shutil

import pytest

from harness.isolation import USER_ID, admin
from harness.pytorch import NEW_TORCH
from harness.sandbox import SOURCE
from harness.waiting import BUILD_TIMEOUT_SECS


@pytest.fixture
def source(box):
    """The user's own copy of the source, and a sudo that only writes down its commands."""
    if USER_ID == 0:
        pytest.skip("needs an ordinary user, since root would really install packages")
    shutil.copytree(SOURCE, box / "source", ignore=lambda folder, names: [
        name for name in names if folder == str(SOURCE)
        and re.fullmatch(r"\..*|build(?!-aux).*", name)])
    admin("chown", "-R", USER_ID, box / "source")
    box.write("bin/sudo", '#!/bin/sh\necho "sudo $*" >&2\n[ "$1" != tee ] || cat\n')
    box.env["PATH"] = f"{box / 'bin'}:/usr/bin:/bin"
    return box / "source"


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")
            if path.is_file() and "build-example" not in path.parts}


def test_the_example_trains_without_root_beside_a_build_in_the_source(box, source, new_torch):
    # Make would take this object for its own, and the link would then fail.
    box.run(["sh", "-ec", "cd source; [ -x configure ] || autoreconf -i; ./configure --quiet; "
             "make launcher/main.o; echo stale >launcher/main.o"], timeout=BUILD_TIMEOUT_SECS)
    before = files_in(source)
    example = box.run("source/contrib/run-example.sh", env={"CFLAGS": "-O0"},
                      timeout=BUILD_TIMEOUT_SECS)
    example.prints(f"nothing to install; PyTorch is that of {NEW_TORCH}/bin/python$")
    example.says("^rankrun: 4 ranks")
    assert (source / "build-example/model.pt").exists()
    assert "sudo" not in example.err
    assert files_in(source) == before


def test_it_names_and_installs_only_what_is_missing(box, source):
    # With these, dpkg knows no package, and pkg-config finds no library.
    box.write("empty/status", "")
    box.env.update(DPKG_ADMINDIR=str(box / "empty"), PKG_CONFIG_LIBDIR=str(box / "empty"))
    libraries = ["libevent-dev", "libyaml-dev", "libjansson-dev", "nettle-dev"]
    plan = box.run("source/contrib/run-example.sh --dry-run")
    assert re.findall(r"^  (\S+) +\w+", plan.out, re.M) == libraries
    assert plan.err == ""

    os.remove(source / "contrib/build.sh")
    box.write("source/contrib/build.sh", "#!/bin/sh\nexit 42\n")
    box.run("source/contrib/run-example.sh", code=42).says(
        f"^sudo .* apt-get install -qq --no-install-recommends {' '.join(libraries)}$")


def test_a_chosen_python_without_pytorch_is_not_replaced_in_silence(box, source):
    box.run("source/contrib/run-example.sh", code=1, env={"PYTHON_EXEC": "false"}).says(
        "PYTHON_EXEC is false, which has no PyTorch")
