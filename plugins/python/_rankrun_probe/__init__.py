"""What rankrun does inside a Python worker.

Nothing here may fail the script. At start-up it imports only what Python has
built in or loaded already, since anything else costs time and could hide a
module of the user's. That is why annotations are quoted.
"""
from . import failure, own_port


def start(stem: str, store_port: "str | None") -> None:
    try:
        own_port.install(store_port)
        failure.Recorder(stem).install()
    except Exception:
        pass
