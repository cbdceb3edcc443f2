"""Hook optimizer steps and process groups, without changing what torch.compile compiles."""
import os
import sys

from . import imports
from .link import PROBE_OFF, notify

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    from .stack_dump import StackDumper


class CompiledStepTrigger:
    """Reports an optimizer step that torch.compile has traced, together with our hook.

    Any call out of a graph would be a graph break, but dynamo does replay a store to a
    global variable. The hook therefore stores its optimizer in step_trigger. That frees
    this object, whose finalizer counts the step.
    """

    def __init__(self, hooks: "Hooks") -> None:
        self.hooks = hooks

    def __del__(self) -> None:
        global step_trigger
        optimizer = step_trigger
        if hasattr(optimizer, "param_groups"):
            step_trigger = CompiledStepTrigger(self.hooks)
            self.hooks.on_step(optimizer)


step_trigger: object = None


class Hooks:
    def __init__(self, stack_dumper: "StackDumper", timing: str, collectives: str) -> None:
        self.stack_dumper = stack_dumper
        self.timing = timing
        self.collectives = collectives
        self.steps: "Any" = None
        self.timer: "Any" = None
        self.groups: "Any" = None
        self.monitor: "Any" = None
        self.has_marked_waits = False
        # These wait here until the script has imported dynamo, and this is None from then on.
        self.functions_to_hide: "list[Any] | None" = []

    def install(self, torch: "Any") -> None:
        global step_trigger
        step_trigger = CompiledStepTrigger(self)
        try:
            self.is_compiling = torch.compiler.is_compiling
            self.on_step = self.eager(self.count_step)
            sys.modules["torch.optim.optimizer"] \
                .register_optimizer_step_post_hook(self.after_step)
        except (AttributeError, KeyError):
            notify(PROBE_OFF, f"steps are not counted on PyTorch {torch.__version__}, "
                   "which is not one that rankrun knows (2.3 or later)")
            return
        self.hide_from_dynamo(self.on_step, self.after_step, CompiledStepTrigger.__del__,
                              CompiledStepTrigger.__init__)
        imports.when_imported("torch._dynamo", self.after_dynamo_import)
        if torch.distributed.is_available():
            self.watch_for_groups(sys.modules["torch.distributed.distributed_c10d"])

    def watch_for_groups(self, c10d: "Any") -> None:
        import functools  # PyTorch has loaded it by now.

        original = c10d._new_process_group_helper

        @functools.wraps(original)
        def make_group(*args: "Any", **kwargs: "Any") -> "Any":
            try:
                self.before_group(c10d, backend=str(args[3]))
            except Exception:
                pass
            return original(*args, **kwargs)

        c10d._new_process_group_helper = make_group

    def before_group(self, c10d: "Any", backend: str) -> None:
        self.start_monitor()
        if self.has_marked_waits:
            return
        self.has_marked_waits = True
        if self.collectives != "off":
            self.groups = imports.load("collectives.groups").Groups(c10d, self.collectives)
            self.groups.install()
            imports.load("failure").RECORDER.after_backend_error = self.groups.update_record
        torch = sys.modules["torch"]
        on_gloo = backend == "gloo" or not torch.backends.cuda.is_built()
        imports.load("wait_detector").mark_direct_waits(
            self, torch.distributed, on_gloo and not self.steps)

    def start_monitor(self) -> "Any":
        """A forked child lacks its parent's thread, so it gets a monitor of its own."""
        if not self.monitor or self.monitor.pid != os.getpid():
            self.monitor = imports.load("activity_monitor").ActivityMonitor(self)
        return self.monitor

    def after_step(self, optimizer: "Any", args: "Any", kwargs: "Any") -> None:
        global step_trigger
        if self.is_compiling():
            step_trigger = optimizer
        else:
            self.on_step(optimizer)

    def after_dynamo_import(self, dynamo: "Any") -> None:
        functions, self.functions_to_hide = self.functions_to_hide, None
        self.hide_from_dynamo(*functions or ())

    def hide_from_dynamo(self, *functions: "Any") -> None:
        """Keeps dynamo from compiling these as frames of their own."""
        if self.functions_to_hide is not None:
            self.functions_to_hide += functions
            return
        for each in functions:
            sys.modules["torch._dynamo.eval_frame"].skip_code(each.__code__)

    def eager(self, action: "Callable[..., None]") -> "Callable[..., None]":
        """Wrap an action so that it runs uncompiled, and does nothing while dynamo traces.

        torch.compiler.disable alone would cause a graph break.
        """
        hidden: "list[Callable[..., None]]" = []
        is_compiling = self.is_compiling

        def call(*args: "Any") -> None:
            if is_compiling():
                return
            try:
                if not hidden:
                    hidden.append(sys.modules["torch"].compiler.disable(action))
                hidden[0](*args)
            except Exception as problem:
                hidden[:] = [lambda *args: None]
                notify(PROBE_OFF, f"the probe has met {problem!r}, and stops")
                if self.steps:
                    self.steps.stop()

        return call

    def count_step(self, optimizer: "Any") -> None:
        if not self.steps:
            self.steps = imports.load("steps").Steps(self, optimizer)
        self.steps.count(optimizer)
