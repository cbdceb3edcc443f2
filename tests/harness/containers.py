"""A small container image, and the commands that run something in it.

The image is a folder made of this machine's own files. It has a shell, Debian's
Python without PyTorch, and the static launcher as rankrun. It has no program or
library of Slurm's, so rankrun-slurm cannot run there, and SLURM_CONF is unset.
"""

import os
import re
import shutil
from pathlib import Path

import pytest

from .isolation import admin
from .pytorch import NEW_TORCH

APPTAINER = Path(os.environ.get("RANKRUN_APPTAINER_ENV", "/opt/rankrun-apptainer")) / "bin"
PROGRAMS = ["sh", "bash", "cat", "env", "ls", "sleep", "true", "python3"]
# PyTorch's environment brings all its libraries but these.
C_LIBRARIES = ["libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"]
FOLDERS = ["dev", "etc", "home", "mnt", "proc", "run/munge", "sys", "tmp", "var/tmp",
           "usr/local/bin", ".singularity.d/env"]
SEARCH_PATH = "/usr/local/bin:/usr/bin:/bin"

# Apptainer runs these files at the start. The environment is what a definition
# file's %environment becomes, and --env takes effect only after 99-base.sh.
APPTAINER_FILES = {
    "env/90-environment.sh": 'export SLURM_CONF=""\n',
    "env/99-base.sh": "",
    "runscript": '#!/bin/sh\nexec "$@"\n',
}


def copy_into(root, path):
    target = root / Path(path).relative_to("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, target)


def build_image(root, static_launcher):
    for folder in [*FOLDERS, NEW_TORCH.relative_to("/")]:
        (root / folder).mkdir(parents=True)
    for name in "group", "hosts", "passwd", "resolv.conf":
        (root / "etc" / name).touch()
    (root / "etc/nsswitch.conf").write_text("hosts: files\n")
    (root / "bin").symlink_to("usr/bin")

    programs = [Path("/usr/bin", name) for name in PROGRAMS]
    python_library = Path("/usr/lib", Path("/usr/bin/python3").resolve().name)
    libraries = set(re.findall(
        r"(/\S+) \(0x", admin("ldd", *programs, *python_library.glob("lib-dynload/*.so"))))
    libc = next(Path(path) for path in libraries if path.endswith("/libc.so.6"))
    for path in *programs, *libraries, *map(libc.with_name, C_LIBRARIES):
        copy_into(root, path)
    shutil.copytree(python_library, root / python_library.relative_to("/"),
                    ignore=shutil.ignore_patterns("config-*", "test", "sitecustomize*"))
    (root / "usr/bin/python").symlink_to("python3")
    shutil.copy(static_launcher, root / "usr/local/bin/rankrun")

    for name, text in APPTAINER_FILES.items():
        (root / ".singularity.d" / name).write_text(text)
        (root / ".singularity.d" / name).chmod(0o755)


class Image:
    """Each command starts in the test's folder, which is /mnt in the container."""

    def __init__(self, box, folder):
        self._box, self.dir = box, folder

    def set_environment(self, lines):
        """Adds to the image's %environment, which only Apptainer reads."""
        (self.dir / ".singularity.d/env/91-environment.sh").write_text(lines)

    def apptainer(self, flags="", command="apptainer exec", torch=False):
        """The words before the container's command. With torch, python has PyTorch."""
        if not (APPTAINER / "apptainer").exists():
            pytest.skip(f"needs Apptainer in {APPTAINER}; run contrib/setup.sh")
        if str(APPTAINER) not in self._box.env["PATH"]:
            self._box.env["PATH"] += f":{APPTAINER}"
        if torch:
            flags += f" --bind {NEW_TORCH} --env PREPEND_PATH={NEW_TORCH}/bin"
        return f"{command} --bind {self._box.dir}:/mnt --pwd /mnt {flags} {self.dir}"

    def charliecloud(self, flags="", torch=False):
        """The same for ch-run."""
        if not shutil.which("ch-run", path=self._box.env["PATH"]):
            pytest.skip("needs charliecloud-runtime; run contrib/setup.sh")
        # ch-run mounts TMPDIR as /tmp, so no other value is valid inside.
        self._box.env.pop("TMPDIR", None)
        path = f"{NEW_TORCH}/bin:{SEARCH_PATH}" if torch else SEARCH_PATH
        if torch:
            flags += f" --bind {NEW_TORCH}"
        return (f"ch-run --bind {self._box.dir}:/mnt --cd /mnt {flags} "
                f"--unset-env=SLURM_CONF --set-env=PATH={path} {self.dir} --")
