"""python -m rankrun, which stands in for python -m torch.distributed.run.

This process becomes the launcher that pip installed with this module, and the workers run
in this Python.
"""
import contextlib
import os
import signal
import sys

# launcher/common/command.c reads this.
CALLING_PYTHON_VARIABLE = "RANKRUN_CALLING_PYTHON"


def find_launcher() -> str:
    """Return PREFIX/bin/rankrun, where this module is in PREFIX/lib/python3.N/site-packages."""
    packages = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    # pip install --target puts bin beside the module.
    beside = os.path.join(packages, "bin", "rankrun")
    if os.path.exists(beside) or not packages.endswith(("/site-packages", "/dist-packages")):
        return beside
    return os.path.normpath(os.path.join(packages, "../../../bin/rankrun"))


def read_probe_variables() -> "dict[str, str]":
    """Return the variables that load the probe, if a worker has started this Python.

    The probe has removed them from os.environ, but the script that runs in our place needs them.
    """
    first: "dict[str, str]" = {}
    with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as file:
        for entry in os.fsdecode(file.read()).split("\0"):
            name, _, value = entry.partition("=")
            if name == "PYTHONPATH" or name.startswith("RANKRUN_PROBE"):
                first[name] = value
    return first if "RANKRUN_PROBE" in first else {}


def main() -> None:
    launcher = find_launcher()
    env = {**os.environ, **read_probe_variables(), CALLING_PYTHON_VARIABLE: sys.executable}
    # Python ignores these signals, and the launcher would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(launcher, [launcher, *sys.argv[1:]], env)
    except OSError as problem:
        print(f"rankrun: cannot run {launcher}: {problem.strerror}; install rankrun with pip again",
              file=sys.stderr)
        sys.exit(127 if isinstance(problem, FileNotFoundError) else 126)


if __name__ == "__main__":
    main()
