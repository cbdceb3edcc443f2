"""Record each collective as it is called, through ProcessGroup.register_pre_hook.

The hook runs at every collective, so it describes each call only the first time that it sees
that call on that line.
"""
import sys
import threading
from _thread import get_ident

from .calls import IS_LIBRARY, Call, Site
from .record import BLOCKS, MAY_RETURN_EARLY, POINT_TO_POINT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from .groups import Group, Groups

HOOK_ID = int.from_bytes(b"rankrun", "big")
MAX_KNOWN_CALLS = 4096
OPERATIONS = {
    "ALLREDUCE": "all_reduce", "BROADCAST": "broadcast", "REDUCE": "reduce", "BARRIER": "barrier",
    "ALLGATHER": "all_gather", "REDUCE_SCATTER": "reduce_scatter", "ALLTOALL": "all_to_all",
    "GATHER": "gather", "SCATTER": "scatter", "SEND": "send", "RECV": "recv"}
# None of these can end on any rank before all ranks have called it.
NEED_ALL_RANKS = ("all_reduce", "all_gather", "reduce_scatter", "barrier")


def list_frames(frame: "FrameType | None") -> "list[tuple[str, int, str]]":
    frames = []
    while frame:
        code = frame.f_code
        frames.append((code.co_filename, frame.f_lineno,
                       getattr(code, "co_qualname", code.co_name)))
        frame = frame.f_back
    return frames


def comes_from_script(problem: Exception) -> bool:
    """Whether one of the script's signal handlers has raised this while the hook ran."""
    trace = problem.__traceback__
    while trace and any(part in trace.tb_frame.f_code.co_filename
                        for part in ("/_rankrun_probe/", "/torch/", "<frozen ")):
        trace = trace.tb_next
    return trace is not None and trace.tb_frame.f_code.co_name != "__torch_function__"


class PreHook:
    def __init__(self, groups: "Groups", group: "Group") -> None:
        self.groups = groups
        self.group = group
        self.main_thread = threading.main_thread().ident or 0
        # The values end with the code whose id is in the key, so that the id is not reused.
        self.known: "dict[object, tuple[Any, int, bytes, object]]" = {}
        names = sys.modules["torch._C._distributed_c10d"].HookOpName
        self.sized_by_output = {getattr(names, name).value
                                for name in ("ALLGATHER", "SCATTER", "RECV")}

    def register(self, process_group: "Any") -> None:
        # torch.compile would otherwise compile the hook, and all that it calls.
        dynamo = sys.modules["torch"]._C._dynamo.eval_frame
        skip = dynamo._FrameAction.SKIP
        dynamo.set_code_exec_strategy(PreHook.run.__code__, dynamo._FrameExecStrategy(skip, skip))
        process_group.register_pre_hook(HOOK_ID, self.run)

    def run(self, args: "Any") -> None:
        groups = self.groups
        if not groups.is_on:
            return
        try:
            if groups.unrecorded:
                groups.add_to_record()
            operation, thread = args.name.value, get_ident()
            tensors = (args.output_tensors if operation in self.sized_by_output
                       else args.input_tensors)
            size: object = None
            if tensors:
                first = tensors[0]
                size = (first.dtype, self.group.has_two_backends and first.is_cpu,
                        first.shape if len(tensors) == 1
                        else sum(tensor.numel() for tensor in tensors))
            # Autograd's own threads have no Python frames. The main thread waits for those.
            innermost = frame = (sys._getframe().f_back
                                 or sys._current_frames().get(self.main_thread))
            while frame and IS_LIBRARY[frame.f_code.co_filename]:
                frame = frame.f_back
            code = None
            if frame:
                code, caller = frame.f_code, frame.f_back
                line: object = id(code), frame.f_lasti, caller and caller.f_lasti
            else:
                line = tuple(list_frames(innermost))
            key = operation, args.root, args.async_op, size, line, thread
            known = self.known.get(key)
            if not known:
                if len(self.known) == MAX_KNOWN_CALLS:
                    self.known.clear()
                known = self.known[key] = (*self.describe(args, innermost), code)
            if known[0]:
                known[0].add(known[1], known[2])
        except Exception as problem:
            if comes_from_script(problem):
                raise
            groups.turn_off(problem)

    def describe(self, args: "Any", frame: "FrameType | None") -> "tuple[Any, int, bytes]":
        operation = OPERATIONS.get(args.name.name)
        inputs, outputs = args.input_tensors, args.output_tensors
        first = next(iter(inputs or outputs), None)
        sequence = self.group.sequence_for(on_cpu=first is not None and first.is_cpu)
        if not operation or not sequence:
            return None, 0, b""
        # PyTorch numbers the root within the group, but scripts give the global rank.
        ranks = self.group.ranks
        root = ranks[args.root] if 0 <= args.root < len(ranks) else args.root
        call = Call(operation, "" if first is None else str(first.dtype).rpartition(".")[2],
                    [tensor.shape for tensor in inputs], [tensor.shape for tensor in outputs],
                    root)
        blocks = (operation in NEED_ALL_RANKS and (call.elements or operation == "barrier")
                  and not args.async_op and not self.group.has_watchdog
                  and get_ident() == self.main_thread)
        kind = (POINT_TO_POINT if operation in ("send", "recv")
                else BLOCKS if blocks else MAY_RETURN_EARLY)
        return (sequence, *sequence.describe(call, Site(operation, list_frames(frame)), kind))
