"""Let a script choose its own port for PyTorch's store.

TORCHELASTIC_USE_AGENT_STORE=True makes every rank a client, so on any port but the
launcher's they would all wait for a server that never comes. Both env:// and tcp:// end in
one function of PyTorch's. We wrap it, and set the variables to suit its port for the length
of the call.
"""
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

FUNCTION = "_create_c10d_store"
USE_AGENT_STORE = "TORCHELASTIC_USE_AGENT_STORE"


def set_variables(values: "dict[str, str | None]") -> "dict[str, str | None]":
    """Return the values that undo the change. None stands for unset."""
    before = {name: os.environ.get(name) for name in values}
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return before


def patch(module: "ModuleType", store_port: str) -> None:
    original: "Any" = getattr(module, FUNCTION, None)
    code = getattr(original, "__code__", None)
    if not code or code.co_varnames[:2] != ("hostname", "port"):
        return

    import functools  # PyTorch has loaded it by now.

    @functools.wraps(original)
    def create_store(
        hostname: str, port: int, *args: "Any", **kwargs: "Any"
    ) -> "Any":
        if str(port) == store_port:
            # Given another name for this host, PyTorch 2.14 would try to bind.
            before = set_variables(
                {"MASTER_ADDR": hostname, "MASTER_PORT": store_port}
            )
        else:
            before = set_variables({USE_AGENT_STORE: "False"})
        try:
            return original(hostname, port, *args, **kwargs)
        finally:
            set_variables(before)

    setattr(module, FUNCTION, create_store)
