"""Let a script choose its own port for PyTorch's store.

TORCHELASTIC_USE_AGENT_STORE=True makes every rank a client, so on any port but
the launcher's they would all wait for a server that never comes. Both env://
and tcp:// end in one function, which is shown variables that fit its port.
"""
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.abc import Loader
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Sequence

MODULE = "torch.distributed.rendezvous"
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


class PatchingLoader:
    def __init__(self, loader: "Loader", store_port: str) -> None:
        self.loader = loader
        self.store_port = store_port

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        module.__loader__ = self.loader
        if module.__spec__:
            module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        patch(module, self.store_port)


class PatchingFinder:
    def __init__(self, store_port: str) -> None:
        self.store_port = store_port
        self.searching = False

    def find_spec(
        self,
        name: str,
        path: "Sequence[str] | None",
        target: "ModuleType | None" = None,
    ) -> "ModuleSpec | None":
        if name != MODULE or self.searching:
            return None
        # Another import hook may ask all the finders in turn, as this does.
        self.searching = True
        try:
            spec = find_elsewhere(name, path, target)
        finally:
            self.searching = False
        if spec and spec.loader and hasattr(spec.loader, "exec_module"):
            loader: "Any" = PatchingLoader(spec.loader, self.store_port)
            spec.loader = loader
        return spec


def find_elsewhere(
    name: str, path: "Sequence[str] | None", target: "ModuleType | None"
) -> "ModuleSpec | None":
    for finder in sys.meta_path:
        if hasattr(finder, "find_spec"):
            spec = finder.find_spec(name, path, target)
            if spec:
                return spec
    return None


def install(store_port: "str | None") -> None:
    store_port = store_port or os.environ.get("MASTER_PORT")
    if not store_port or os.environ.get(USE_AGENT_STORE) != "True":
        return
    if MODULE in sys.modules:
        patch(sys.modules[MODULE], store_port)
    else:
        sys.meta_path.insert(0, PatchingFinder(store_port))
