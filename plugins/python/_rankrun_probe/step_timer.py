"""Split each step into the rank's own time and its waits for other ranks.

All ranks take equally long over a step, so only the own time shows which one is slow. If we
miss a wait, the ranks look alike. That can hide a straggler, but cannot make a healthy rank
look like one.
"""
from . import methods

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .clocks import CudaClock, HostClock
    from .hooks import Hooks

# One parameter's hook would show that a backward pass runs, but some parameters may be unused.
HOOKED_PARAMETERS = 3
MAX_OPTIMIZERS = 8
MAX_MARKS = 20000
MAX_UNREAD_STEPS = 100
# Without async_op, NCCL runs these on the caller's stream and gives no Work.
STREAM_COLLECTIVES = (
    "allreduce", "allreduce_coalesced", "reduce", "broadcast", "scatter",
    "allgather", "allgather_coalesced", "all_gather_single",
    "all_gather_single_coalesced", "gather", "gather_single", "reduce_scatter",
    "reduce_scatter_single", "reduce_scatter_single_coalesced", "alltoall",
    "all_to_all_single",
    # Older releases call these in place of those with "single".
    "_allgather_base", "_reduce_scatter_base", "alltoall_base")


class StepTimer:
    def __init__(
        self, hooks: "Hooks", torch: "Any", clock: "HostClock | CudaClock"
    ) -> None:
        self.hooks = hooks
        self.clock = clock
        self.engine = torch.autograd.Variable._execution_engine
        self.running = True
        self.hooked: "set[int]" = set()
        self.depth = 0
        self.backward_seen = False
        # The marks are the step's start, and then each wait's start and end.
        self.marks: "list[Any]" = []
        self.unread: "list[list[Any]]" = []
        self.own: "list[float]" = []
        self.whole: "list[float]" = []
        self.on_gradient = hooks.eager(self.gradient_ready)
        self.on_backward_done = hooks.eager(self.backward_done)
        self.on_wait = hooks.eager(self.begin_wait)
        self.on_wait_over = hooks.eager(self.end_wait)
        hooks.timer = self
        if torch.distributed.is_available():
            self.time_collectives(torch)

    def stop(self) -> None:
        self.running = False

    def time_collectives(self, torch: "Any") -> None:
        dist = torch.distributed
        methods.wrap_wait(self.hooks, dist.Work, "wait")
        # DDP sends its buffers, such as BatchNorm's, before each forward pass.
        methods.wrap_wait(self.hooks, torch.nn.parallel.DistributedDataParallel,
                          "_distributed_broadcast_coalesced")
        for name in STREAM_COLLECTIVES if self.clock.is_device else ():
            methods.wrap_wait(self.hooks, dist.ProcessGroup, name)

    def hook_parameters(self, optimizer: "Any") -> None:
        self.hooked.add(id(optimizer))
        trained = [parameter for group in optimizer.param_groups
                   for parameter in group["params"]
                   if parameter.requires_grad and parameter.is_leaf]
        stride = max((len(trained) - 1) // (HOOKED_PARAMETERS - 1), 1)
        for parameter in trained[::stride][:HOOKED_PARAMETERS]:
            parameter.register_post_accumulate_grad_hook(self.on_gradient)

    def gradient_ready(self, parameter: "Any") -> None:
        """Time the wait that DDP makes in a callback at the end of the backward pass.

        Our callback is queued before DDP's, and queues another that runs after DDP's.
        """
        if self.running and not self.backward_seen:
            try:
                self.engine.queue_callback(self.on_backward_done)
                self.backward_seen = True
            except RuntimeError:  # FSDP may call hooks outside a pass.
                pass

    def backward_done(self) -> None:
        self.backward_seen = False
        self.begin_wait()
        self.engine.queue_callback(self.on_wait_over)

    def begin_wait(self) -> None:
        if self.running and self.clock.applies():
            self.depth += 1
            if self.depth == 1:
                self.add_mark()

    def end_wait(self) -> None:
        if self.running and self.depth > 0 and self.clock.applies():
            self.depth -= 1
            if self.depth == 0:
                self.add_mark()

    def add_mark(self) -> None:
        if len(self.marks) >= MAX_MARKS:
            self.marks = []
        elif self.marks:
            self.marks.append(self.clock.mark())

    def after_step(self, optimizer: "Any", ends_step: bool) -> None:
        if not self.clock.applies():
            self.marks = []
            return
        if (id(optimizer) not in self.hooked
                and len(self.hooked) < MAX_OPTIMIZERS):
            self.hook_parameters(optimizer)
        if not ends_step:
            return
        mark = self.clock.mark()
        if len(self.marks) % 2 == 1 and len(self.unread) < MAX_UNREAD_STEPS:
            self.unread.append([*self.marks, mark])
        self.marks, self.depth, self.backward_seen = [mark], 0, False
        while self.unread and self.clock.has_passed(self.unread[0][-1]):
            self.read(self.unread.pop(0))

    def read(self, marks: "list[Any]") -> None:
        between = self.clock.seconds_between
        self.own.append(sum(map(between, marks[::2], marks[1::2])))
        self.whole.append(between(marks[0], marks[-1]))

    def take_times(self) -> "tuple[list[float], list[float]]":
        times, self.own, self.whole = (self.own, self.whole), [], []
        return times
