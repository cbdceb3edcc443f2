"""Get called after each optimizer step, unseen by torch.compile."""
import sys

from . import imports
from .link import PROBE_OFF, Link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Callable

    from .stacks import Offer


class Hooks:
    def __init__(self, offer: "Offer", timing: str) -> None:
        self.offer = offer
        self.timing = timing
        self.steps: "Any" = None
        imports.when_imported("torch", self.install)

    def install(self, torch: "Any") -> None:
        try:
            self.is_compiling = torch.compiler.is_compiling
            after_step = self.eager(self.after_step)
            sys.modules["torch.optim.optimizer"] \
                .register_optimizer_step_post_hook(after_step)
        except (AttributeError, KeyError):
            self.complain("steps are not counted on PyTorch "
                          f"{torch.__version__}, which is not one that "
                          "rankrun knows (2.3 or later)")
            return
        imports.when_imported(
            "torch._dynamo", lambda _: self.hide(after_step.__code__))

    def hide(self, code: "CodeType") -> None:
        """Keeps dynamo from compiling this code as a frame of its own."""
        sys.modules["torch._dynamo.eval_frame"].skip_code(code)

    def eager(self, action: "Callable[..., None]") -> "Callable[..., None]":
        """In a graph it is nothing; torch's own disable would be a break."""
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
                self.complain(f"the probe has met {problem!r}, and stops")
                if self.steps:
                    self.steps.give_up()

        return call

    def after_step(self, optimizer: "Any", *unused: "Any") -> None:
        if not self.steps:
            self.steps = imports.load("steps").Steps(self, optimizer)
        self.steps.count(optimizer)

    def complain(self, text: str) -> None:
        try:
            link = Link(self.offer.address)
        except OSError:
            return
        link.send(PROBE_OFF, body=text[:500].encode(errors="replace"))
        link.close()
