"""Debian's Open MPI 4.1 and conda-forge's Open MPI 5, with the worker mpi_orders.c."""

import shutil

import pytest

from .frameworks import FRAMEWORKS, use_frameworks

RELEASES = ["4.1", "5"]
ORDERS = "--pmi --no-python ./mpi_orders"


def build_with_mpi_of(box, environment):
    """The environment's mpicc would call a compiler of conda's, which is not installed."""
    use_frameworks(box, environment)
    folder = FRAMEWORKS / environment
    box.run(f"gcc -o mpi_orders mpi_orders.c -I{folder}/include -L{folder}/lib "
            f"-Wl,-rpath,{folder}/lib -lmpi")


def use_open_mpi(box, prefix, release):
    if not (prefix / "libexec/rankrun/rankrun-pmix").exists():
        pytest.skip("needs a rankrun that was built with libpmix-dev; run contrib/setup.sh")
    if release == "5":
        build_with_mpi_of(box, "jax")
    elif shutil.which("mpicc.openmpi", path=box.env["PATH"]):
        box.run("mpicc.openmpi -o mpi_orders mpi_orders.c")
    else:
        pytest.skip("needs libopenmpi-dev; run contrib/setup.sh")
    # The tests have more ranks than cores, and a rank that waits would otherwise spin.
    box.env["OMPI_MCA_mpi_yield_when_idle"] = "1"
    # Open MPI 5's component for UCX prints an error for each window of shared memory.
    box.env["OMPI_MCA_osc"] = "^ucx"


def expected_lines(*sizes):
    """What mpi_orders prints on hosts with these numbers of ranks, sorted."""
    neighbours = [size for size in sizes for _ in range(size)]
    return [f"RANK {rank} is {rank} of {sum(sizes)}, one of {size} here"
            for rank, size in enumerate(neighbours)]


def printed_lines(*launchers):
    return sorted(line for launcher in launchers for line in launcher.out.splitlines())
