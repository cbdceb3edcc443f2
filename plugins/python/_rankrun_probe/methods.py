"""Wrap a method of PyTorch's where it offers no hook, unnoticed by the script."""
import functools
from types import FunctionType, MethodType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    from .hooks import Hooks


class WrappedCppMethod:
    """Gives the wrapper only to instances of the class itself.

    On an instance of a Python subclass, pybind11 would take the wrapper for an
    override of the C++ method, and the two would call each other without end.
    The class still gives the original to whoever compares or inspects it.
    """

    def __init__(self, hooks: "Hooks", owner: type, original: "Any", wrapper: "Any") -> None:
        self.is_compiling = hooks.is_compiling
        self.owner = owner
        self.original = original
        self.wrapper = wrapper

    def __call__(self, *args: "Any", **kwargs: "Any") -> "Any":
        """For whoever takes the method from the class's __dict__, as mock does."""
        return self.original(*args, **kwargs)

    def __get__(self, instance: "Any", owner: "Any" = None) -> "Any":
        if instance is None:
            return self.original
        is_wrapped = type(instance) is self.owner
        # Dynamo cannot trace MethodType, and would give up on the caller's whole frame.
        if self.is_compiling():
            return functools.partial(self.wrapper if is_wrapped else self.original, instance)
        if is_wrapped:
            return MethodType(self.wrapper, instance)
        return self.original.__get__(instance, owner)


def wrap(
    hooks: "Hooks", owner: type, name: str, make_wrapper: "Callable[[Any], Any]"
) -> None:
    """Does nothing if this release lacks the method, or we or the script have put an object there.
    """
    original: "Any" = vars(owner).get(name)
    in_cpp = type(original).__name__ == "instancemethod"
    if not in_cpp and not isinstance(original, FunctionType):
        return
    wrapper = functools.wraps(original)(make_wrapper(original))
    hooks.hide_from_dynamo(wrapper, WrappedCppMethod.__get__)
    setattr(owner, name, WrappedCppMethod(hooks, owner, original, wrapper) if in_cpp else wrapper)


def wrap_wait(hooks: "Hooks", owner: type, name: str) -> None:
    """Give a wait for other ranks a frame in the stack, and tell the step timer once there is one.

    A second wrapper for the timer would make torch.compile compile the callers again.
    """
    is_compiling = hooks.is_compiling

    def tell_timer(has_ended: bool) -> None:
        if not is_compiling() and hooks.timer:
            (hooks.timer.on_wait_over if has_ended else hooks.timer.on_wait)()

    def make_wrapper(original: "Callable[..., Any]") -> "Callable[..., Any]":
        def wait(*args: "Any", **kwargs: "Any") -> "Any":
            tell_timer(False)
            try:
                return original(*args, **kwargs)
            finally:
                tell_timer(True)

        return wait

    hooks.hide_from_dynamo(tell_timer)
    wrap(hooks, owner, name, make_wrapper)
