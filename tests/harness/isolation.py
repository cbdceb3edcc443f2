"""Keeps the tests' traffic, names and privileges away from the machine."""

import ctypes
import os
import subprocess

import pytest

# In a container, root often may not make namespaces. With RANKRUN_NO_ISOLATION,
# the tests treat root as an ordinary user.
IS_ROOT = os.geteuid() == 0 and not os.environ.get("RANKRUN_NO_ISOLATION")
# The same id as slurm-lab's alice, so that one folder serves both.
USER_ID = 61234 if IS_ROOT else os.geteuid()
OTHER_USER_ID = 61235
ADMIN_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
HOSTNAME = "workstation"

# PyTorch looks up the mapped form of each IPv4 address that it connects to.
LOOPBACK_HOSTS = "127.0.0.1 localhost\n::1 localhost\n::ffff:127.0.0.1 localhost\n"
NSSWITCH = "passwd: files\ngroup: files\nhosts: files\n"

CLONE_NEWNS, CLONE_NEWUTS, CLONE_NEWNET = 0x20000, 0x4000000, 0x40000000


def require_root(purpose):
    if not IS_ROOT:
        pytest.skip(f"needs root for {purpose}")


def admin(*command, **options):
    """Runs a set-up command with the tests' own privileges; returns its output."""
    return subprocess.run(
        [str(word) for word in command], check=True, text=True,
        stdout=subprocess.PIPE, **{"env": {"PATH": ADMIN_PATH}, **options},
    ).stdout


def as_user(uid=USER_ID):
    """The command prefix that gives up root."""
    if not IS_ROOT:
        return []
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def unshare(flags):
    if ctypes.CDLL(None, use_errno=True).unshare(flags) != 0:
        raise OSError(ctypes.get_errno(), "cannot make namespaces")


def isolate_names(folder):
    """Gives this thread a host name and a resolver that asks no server."""
    unshare(CLONE_NEWNS | CLONE_NEWUTS)
    admin("mount", "--make-rprivate", "/")
    admin("hostname", HOSTNAME)
    hosts = f"{LOOPBACK_HOSTS}127.0.0.1 {HOSTNAME}\n"
    for name, text in ("hosts", hosts), ("nsswitch.conf", NSSWITCH):
        (folder / name).write_text(text)
        admin("mount", "--bind", folder / name, f"/etc/{name}")


def isolate_network():
    """Moves this thread into a new network that has only loopback."""
    unshare(CLONE_NEWNET)
    admin("ip", "link", "set", "lo", "up")
