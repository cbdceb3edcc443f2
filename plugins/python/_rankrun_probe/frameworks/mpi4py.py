"""Warn if mpi4py has made each rank a world of one."""
import atexit
import os
import sys

from ..link import JOINED_GROUP, WARNING, notify
from . import env_int

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# These import mpi4py where they were built with MPI, though the script may not use it.
INCIDENTAL_IMPORTERS = ("h5py", "netCDF4")


def check_world(mpi: "Any") -> None:
    if not mpi.Is_initialized() or mpi.Is_finalized():
        return
    world = env_int("WORLD_SIZE", 1)
    if mpi.COMM_WORLD.Get_size() > 1:
        notify(JOINED_GROUP)
    elif world > 1:
        cure = ("Open MPI needs rankrun's PMIx helper, and the worker's PMIX_* variables"
                if "PMI_FD" in os.environ else "give --pmi")
        notify(WARNING, f"mpi4py's COMM_WORLD has one rank in a run of {world}, so each rank "
               f"works alone; {cure}")


def is_being_imported(name: str) -> bool:
    return getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False)


def patch(mpi: "Any") -> None:
    if any(map(is_being_imported, INCIDENTAL_IMPORTERS)):
        return
    if mpi.Is_initialized():
        check_world(mpi)
    else:  # The script will call MPI.Init by itself.
        atexit.register(check_world, mpi)
