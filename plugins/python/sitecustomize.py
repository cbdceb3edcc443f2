"""Start rankrun's probe, then make way for the sitecustomize that this hides.

A wrapper script may start any Python, so this file avoids new syntax.
"""
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable  # noqa: F401


def _leave_search_path(folder):  # type: (str) -> None
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    sys.path_importer_cache.pop(folder, None)

    was_empty = os.environ.pop("RANKRUN_PROBE_EMPTY_PATH", None)
    entries = os.environ.pop("PYTHONPATH", folder).split(os.pathsep)
    kept = [entry for entry in entries if os.path.abspath(entry) != folder]
    if kept or was_empty:
        os.environ["PYTHONPATH"] = os.pathsep.join(kept)


def _remove_distant_bytecode():  # type: () -> None
    """Under PYTHONPYCACHEPREFIX, every run would leave a folder behind."""
    spec = globals().get("__spec__")
    if getattr(sys, "pycache_prefix", None) and spec and spec.cached:
        try:
            os.unlink(spec.cached)
            os.rmdir(os.path.dirname(spec.cached))
        except OSError:
            pass


def _load_preloader():  # type: () -> Callable[[], None] | None
    """Whatever fails here, the preloader must never go on to run the script."""
    if "RANKRUN_PRELOAD" not in os.environ:
        return None
    try:
        from _rankrun_preload import is_preloader
        if not is_preloader():
            return None
        from _rankrun_preload.server import run
        return run
    except BaseException as error:
        sys.stderr.write("rankrun: cannot preload: %r\n" % error)
        os._exit(1)


def _main():  # type: () -> None
    bytecode_was_off = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        from _rankrun_probe_bundle import make_probe_importable
        make_probe_importable()
        from _rankrun_probe import start
        loaded = True
    except Exception:
        loaded = False
    preload = _load_preloader()
    sys.dont_write_bytecode = bytecode_was_off
    _remove_distant_bytecode()
    _leave_search_path(os.path.dirname(os.path.abspath(__file__)))

    # Python 2 empties the globals of a module that nothing refers to.
    this_module = sys.modules.pop("sitecustomize")
    try:
        # The site module deals with what this raises, as it would without us.
        __import__(this_module.__name__)
    finally:
        if preload:
            preload()  # returns in each worker
        stem = os.environ.pop("RANKRUN_PROBE", None)
        store_port = os.environ.pop("RANKRUN_PROBE_STORE_PORT", None)
        # Last, so that an excepthook set by the user's module is wrapped too.
        if loaded and stem:
            start(stem, store_port)


if __name__ == "sitecustomize":
    _main()
