"""--preload: import once, then fork the workers of every attempt.

All of this happens inside sitecustomize, in an interpreter that was started with the
workers' own command line. Each worker returns from there, and Python itself then reads and
runs the script. For that reason we need not imitate __main__, tracebacks or exit codes.
launcher/preload/preloader.h describes the launcher's side.
"""
import os
import sys

# The launcher starts `python -c MARK ARGUMENTS...`, and is_preloader executes Python again
# without `-c MARK`. An interpreter that skips sitecustomize then runs only a comment, where it
# would otherwise have run the user's script.
MARK = b"#preload"
PID_VARIABLE = "RANKRUN_PRELOAD_PID"


def read_proc_list(name: str) -> "list[bytes]":
    with open(f"/proc/self/{name}", "rb") as file:
        return file.read().split(b"\0")[:-1]


def is_preloader() -> bool:
    """Tell the preloader from other Pythons that a wrapper script runs with the same variables."""
    if os.environ.pop(PID_VARIABLE, None) == str(os.getpid()):
        return True
    arguments = read_proc_list("cmdline")
    at = len(arguments) - len(sys.argv)
    if at > 0 and arguments[at - 1:at + 1] == [b"-c", MARK]:
        env = dict(entry.partition(b"=")[::2] for entry in read_proc_list("environ"))
        env[PID_VARIABLE.encode()] = b"%d" % os.getpid()
        os.execve(sys.executable, arguments[:at - 1] + arguments[at + 1:], env)
    return False
