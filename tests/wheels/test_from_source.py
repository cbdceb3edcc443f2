"""pip install from a git URL and from the sdist, which drive the autotools build."""

import os
import shutil

import pytest

from harness.waiting import BUILD_TIMEOUT_SECS
from harness.wheels import (
    OLD_GLIBC, PIP_INSTALL, assert_job_is_signalled_and_requeued, make_checkout, make_venv,
    needed_libraries, newest_glibc_symbol, python_3_8)


@pytest.fixture
def sdist(wheels):
    path, = wheels.glob("*.tar.gz")
    return path


def hide_programs(box, *patterns):
    """Makes PATH a folder that has all programs of /usr/bin but these."""
    folder = box / "programs"
    folder.mkdir()
    names = os.listdir("/usr/bin")
    for name in set(names) - shutil.ignore_patterns(*patterns)("/usr/bin", names):
        (folder / name).symlink_to(f"/usr/bin/{name}")
    box.env["PATH"] = str(folder)


def install(box, source, code=0, **env):
    return box.run(f"venv/bin/python {PIP_INSTALL} {source}", code, BUILD_TIMEOUT_SECS,
                   env={"CFLAGS": "-O0", **env})


def test_a_git_url_gives_a_static_launcher(box, slurm):
    venv = make_venv(box)
    install(box, f"git+file://{make_checkout(box)}")
    assert needed_libraries(venv / "bin/rankrun") == set()
    assert_job_is_signalled_and_requeued(box, slurm, venv / "bin/rankrun", venv / "bin/python")


def test_the_sdist_builds_on_glibc_2_28_without_autotools(box, slurm, sdist):
    venv = make_venv(box, python_3_8())
    hide_programs(box, "auto*", "aclocal*", "libtool*")
    compiler, = OLD_GLIBC.glob("bin/*-conda-linux-gnu-gcc")
    # conda-forge has no headers of uthash and PMIx, so those are Debian's.
    box.run("sh -c 'mkdir uthash && cp /usr/include/uthash.h /usr/include/utlist.h uthash'")
    # The flag --with-slurm only puts the plugin and rankrun-slurm through this compiler too.
    install(box, sdist, CC=str(compiler), PKG_CONFIG_PATH=f"{OLD_GLIBC}/lib/pkgconfig",
            CPPFLAGS=f"-isystem {OLD_GLIBC}/include -isystem {box.dir}/uthash",
            LDFLAGS=f"-L{OLD_GLIBC}/lib -Wl,-rpath,{OLD_GLIBC}/lib",
            RANKRUN_CONFIGURE_FLAGS="--enable-werror --with-munge --with-hwloc --with-pmix "
                                    "--with-slurm")
    assert newest_glibc_symbol(venv / "bin/rankrun") <= (2, 28)
    # That helper is for conda-forge's Slurm, and an ordinary pip install has none.
    (venv / "libexec/rankrun/rankrun-slurm").unlink()
    assert_job_is_signalled_and_requeued(box, slurm, venv / "bin/rankrun", venv / "bin/python")


def test_missing_libraries_are_named_together(box, sdist):
    make_venv(box)
    install(box, sdist, code=1, PKG_CONFIG_LIBDIR="/nonexistent").says(
        "apt-get install libevent-dev libyaml-dev libjansson-dev nettle-dev$",
        "dnf install libevent-devel libyaml-devel jansson-devel nettle-devel$")


def test_missing_tools_are_named_together(box, sdist):
    make_venv(box)
    hide_programs(box, "gcc", "cc", "clang", "pkg-config")
    install(box, sdist, code=1).says("apt-get install gcc libc6-dev pkg-config$",
                                     "dnf install gcc pkgconf-pkg-config$")


def test_missing_autotools_are_named_and_the_checkout_stays_clean(box):
    make_venv(box)
    checkout = make_checkout(box)
    hide_programs(box, "automake", "libtoolize")
    install(box, checkout, code=1).says("apt-get install automake libtool$",
                                        "dnf install automake libtool$")
    assert box.run("git -C checkout status --short --ignored").out == ""
