"""What the wheels hold, and that each part works once pip has installed it."""

import json
import os

import pytest

from harness.frameworks import FRAMEWORKS
from harness.gpus import WITH_TWO_GPUS
from harness.isolation import require_root
from harness.nodes import all_exit
from harness.open_mpi import ORDERS, RELEASES, expected_lines, printed_lines, use_open_mpi
from harness.programs import build_with_librankrun
from harness.wheels import (
    PIP_INSTALL, assert_job_is_signalled_and_requeued, make_venv, needed_libraries,
    newest_glibc_symbol)

COMMANDS = ["rankrun", "rankctl", "rendezvousd"]
GLIBC = {"libc.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2",
         "ld-linux-aarch64.so.1"}


def elf_files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()
                  and path.read_bytes().startswith(b"\x7fELF"))


def test_the_full_wheel_needs_only_glibc_2_28(prefix):
    dynamic = [path for path in elf_files(prefix) if needed_libraries(path)]
    assert {path.name.split(".")[0] for path in dynamic} == {
        "librankrun", "rankrun-nvml", "rankrun-pmix"}
    for path in dynamic:
        assert needed_libraries(path) <= GLIBC and newest_glibc_symbol(path) <= (2, 28), path


def test_the_other_wheel_needs_no_library_and_spares_torchrun(box, wheels):
    venv = make_venv(box)
    torchrun = box.write("venv/bin/torchrun", "PyTorch's own")
    wheel, = wheels.glob("*musllinux*.whl")
    box.run(f"venv/bin/python {PIP_INSTALL} {wheel}")
    assert {path.name: needed_libraries(path) for path in elf_files(venv)} == dict.fromkeys(
        COMMANDS, set())
    box.run("venv/bin/rankrun --nproc-per-node 2 --no-python venv/bin/rankctl barrier")

    box.run("venv/bin/python -m pip uninstall --yes rankrun")
    assert elf_files(venv) == [] and torchrun.read_text() == "PyTorch's own"


def test_the_licences_and_the_examples_are_there(box, prefix):
    licences = prefix / "share/doc/rankrun/licenses"
    assert "MUNGE" in (licences / "copyright.libmunge-dev").read_text()
    assert "LESSER" in (licences / "LGPL-2.1").read_text()
    assert os.access(prefix / "share/doc/rankrun/examples/jobs/entrypoint.sh", os.X_OK)


def test_no_installed_file_names_the_builds_prefix(prefix):
    files = [*prefix.glob("share/**/*rankrun*/**/*"), *prefix.glob("lib/pkgconfig/rankrun.pc")]
    assert files and [path for path in files
                      if path.is_file() and b"/PREFIX/" in path.read_bytes()] == []


def test_a_job_is_signalled_and_requeued(box, slurm, prefix):
    box.env["PATH"] = "/usr/bin:/bin"
    assert_job_is_signalled_and_requeued(box, slurm, prefix / "bin/rankrun", prefix / "bin/python")


def test_rankctl_finds_a_job(box, slurm):
    slurm.start("srun -N2 rankrun puppet.py")
    job = box.workers(2)[0]["SLURM_JOB_ID"]
    assert json.loads(slurm.run(f"rankctl status --json --job {job}").out)["world_size"] == 2


def test_launchers_meet_at_the_daemon(box):
    daemon = box.start_daemon()
    all_exit([box.start(f"rankrun --nnodes 2 --rdzv-backend c10d --rdzv-endpoint {daemon.endpoint} "
                        "--no-python rankctl barrier") for _ in range(2)], 0)


@pytest.mark.parametrize("release", RELEASES)
def test_open_mpi_runs_with_its_own_libpmix(box, prefix, release):
    use_open_mpi(box, prefix, release)
    env = {"LD_LIBRARY_PATH": f"{FRAMEWORKS}/jax/lib"} if release == "5" else {}
    launcher = box.run(f"rankrun --nproc-per-node 2 {ORDERS}", env=env)
    assert printed_lines(launcher) == expected_lines(2)


def test_numa_binding_gives_each_worker_its_own_core(box):
    require_root("a /dev and a /sys of its own")
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs CPUs 0 and 1")
    box.write("system/cpu/online", "0-1\n")
    for cpu in 0, 1:
        box.write(f"system/cpu/cpu{cpu}/topology/thread_siblings_list", f"{cpu}\n")
    with_two_cores = ["sh", "-ec", 'mount --bind system /sys/devices/system; exec "$@"', "sh"]
    launcher = box.run(
        "rankrun --nproc-per-node 2 --numa-binding exclusive --no-python "
        "sh -c 'echo $RANK $(grep Cpus_allowed_list /proc/self/status | cut -f2)'",
        under=WITH_TWO_GPUS + with_two_cores)
    assert sorted(launcher.out.splitlines()) == ["0 0", "1 1"]


def test_a_worker_in_c_builds_and_runs(box, prefix):
    box.write("worker.c", "#include <rankrun.h>\nint main(void) { return rankrun_barrier(); }\n")
    build_with_librankrun(box, prefix, "worker")
    box.run("rankrun --nproc-per-node 2 --no-python ./worker")
