"""Gives a host of the test's network GPUs, InfiniBand ports and folders that can break."""

import json
import os
from pathlib import Path

import pytest

from .isolation import admin
from .sandbox import WORKERS

NVML_ENV = Path(os.environ.get("RANKRUN_NVML_ENV", "/opt/rankrun-nvml"))
# A node fails this check while the working folder has a file bad-HOST, which holds the reason.
CHECK = "--health-check 'sh check.sh'"


def build_fake_nvml(folder):
    """Builds the whole library in the folder, and one that lacks symbols in its only-init."""
    headers = list(NVML_ENV.glob("targets/*/include/nvml.h"))
    if not headers:
        pytest.skip(f"needs nvml.h in {NVML_ENV}; run contrib/setup.sh")
    (folder / "only-init").mkdir()
    for where, flags in (folder, []), (folder / "only-init", ["-DONLY_INIT"]):
        admin("gcc", "-shared", "-fPIC", "-Werror=implicit", f"-I{headers[0].parent}", *flags,
              "-o", where / "libnvidia-ml.so.1", WORKERS / "fake_nvml.c")
    return folder


def write_check(box):
    box.write("check.sh", 'echo "$(hostname)" >>checked; ! cat "bad-$(hostname)" 2>/dev/null\n')


def bad_nodes(report):
    """The (node, kind, action) of each entry in a report or a status."""
    return [(entry["node"], entry["kind"], entry["action"]) for entry in report["bad_nodes"]]


def events_of(box, kind, folder="logs"):
    lines = (line for path in (box / folder).glob("*/events.jsonl")
             for line in path.read_text().splitlines())
    return [event for event in map(json.loads, lines) if event["event"] == kind]


class FakeGpus:
    """Two GPUs, of which the second can break: see tests/workers/fake_nvml.c."""

    def __init__(self, box, host, library_folder, in_proc=True):
        """Without in_proc, the host has only the device files, as under gVisor."""
        self._box, self._name = box, host.name
        box.env["LD_LIBRARY_PATH"] = str(library_folder)
        host.admin("""
            mount -t tmpfs -o mode=755 dev /dev
            for name in null nvidia0 nvidia1; do mknod -m 666 /dev/$name c 1 3; done
            mknod -m 666 /dev/urandom c 1 9
            mount -t tmpfs -o mode=755 driver /proc/driver""")
        for index in range(2 * in_proc):
            folder = f"/proc/driver/nvidia/gpus/0000:0{index}:00.0"
            host.admin(f"mkdir -p {folder}; echo 'Device Minor: {index}' >{folder}/information")

    def set(self, **faults):
        lines = "".join(f"{name} {value}\n" for name, value in faults.items())
        self._box.write("nvml.new", lines).rename(self._box / f"nvml-{self._name}")

    def report_xid(self, xid):
        with open(self._box / f"xids-{self._name}", "a") as xids:
            xids.write(f"{xid}\n")


class FakePorts:
    """Two active InfiniBand ports, and an unused one that is down."""

    def __init__(self, host):
        self._host = host
        host.admin("mount -t tmpfs -o mode=755 class /sys/class")
        self.set("mlx5_0")
        self.set("mlx5_1")
        self.set("mlx5_2", "1: DOWN", 10)

    def set(self, device, state="4: ACTIVE", rate=400):
        self._host.admin(f"""
            mkdir -p /sys/class/infiniband/{device}/ports/1; cd /sys/class/infiniband/{device}
            echo '{state}' >ports/1/state; echo '{rate} Gb/sec (4X NDR)' >ports/1/rate""")

    def remove(self, device):
        self._host.admin(f"rm -r /sys/class/infiniband/{device}")
