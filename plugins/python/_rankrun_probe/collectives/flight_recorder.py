"""Copy PyTorch's flight recorder into our record, for groups that have no hook.

A dump holds the interpreter lock for up to a second, so we ask for one only at a hang or a
failure. Its entries have no root.
"""
import pickle
import sys

from .calls import Call, Site
from .record import MAY_RETURN_EARLY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .groups import Group
    from .record import Sequence

# The function that dumps each of PyTorch's two rings, and whether that ring is the CPU's.
DUMPS = (("_dump_fr_trace", True), ("_dump_nccl_trace", False))
# A backend has several names for each of these. We take the first that is part of its name.
OPERATIONS = ("barrier", "all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast",
              "reduce", "gather", "scatter")
DTYPES = {"Float": "float32", "Double": "float64", "Half": "float16", "Long": "int64",
          "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8"}
MAX_MISSING_NUMBERS = 64


def describe(sequence: "Sequence", entry: "Any") -> "tuple[int, bytes]":
    name = entry["profiling_name"].rpartition(":")[2]
    operation = next((each for each in OPERATIONS
                      if each.replace("_", "") in name.replace("_", "")), name)
    has_sizes = operation in OPERATIONS[1:]
    dtype = next(iter(entry["input_dtypes"] + entry["output_dtypes"]), "")
    call = Call(operation, DTYPES.get(dtype, dtype.lower()),
                entry["input_sizes"] if has_sizes else [],
                entry["output_sizes"] if has_sizes else [])
    frames = [(frame["filename"], frame["line"], frame["name"])
              for frame in entry.get("frames", ())]
    return sequence.describe(call, Site(operation, frames), MAY_RETURN_EARLY)


def copy_entry(sequence: "Sequence", entry: "Any", is_oldest: bool) -> None:
    number = entry["collective_seq_id"]
    missing = number - sequence.count - 1
    if missing < 0:  # We have it from an earlier dump, or it is a part of a batch.
        return
    if missing > (0 if is_oldest else MAX_MISSING_NUMBERS):
        sequence.start_after(number - 1)
    # Some calls, such as monitored_barrier, take numbers and leave no entry.
    while sequence.count < number - 1:
        sequence.add(*sequence.describe(Call("unrecorded", "", [], []), Site("", []),
                                        MAY_RETURN_EARLY))
    sequence.add(*describe(sequence, entry))


def copy(groups: "dict[str, Group]") -> None:
    c10d = sys.modules["torch._C._distributed_c10d"]
    for function, on_cpu in DUMPS:
        if not hasattr(c10d, function):
            continue
        entries = pickle.loads(getattr(c10d, function)()).get("entries", ())
        # On some releases NCCL gives a collective's number to a batch of sends and receives.
        # The numbers then differ among the ranks of a healthy group.
        unaligned = {entry["process_group"][0] for entry in entries
                     if not on_cpu and entry.get("p2p_seq_id", 1)}
        seen = set()
        for entry in entries:
            name = entry["process_group"][0]
            group = groups.get(name)
            # An older entry is from a destroyed group that had the same name.
            if (not group or name in unaligned or entry.get("is_p2p")
                    or entry["time_created_ns"] < group.created_ns):
                continue
            sequence = group.sequence_for(on_cpu)
            if sequence:
                copy_entry(sequence, entry, name not in seen)
            seen.add(name)
