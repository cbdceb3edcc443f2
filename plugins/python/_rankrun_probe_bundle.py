"""Import the package _rankrun_probe from the one file that holds all its modules.

Writing and removing a file for each module would slow every start of the launcher. A zip
file would make each worker import zipimport, which compiles every module twice.
embed.sh makes the bundle: each path and each text, ended by the byte 1.
We keep it in memory, since a cleaner of old temporary files may remove it during a long job.
"""
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec, SourceFileLoader
    from importlib.util import spec_from_file_location
    from typing import Any
else:
    # These are the same names. Python has loaded this module already, and importlib not.
    from _frozen_importlib_external import SourceFileLoader, spec_from_file_location

FOLDER = os.path.dirname(os.path.abspath(__file__))


def read_bundle() -> "dict[str, bytes]":
    with open(os.path.join(FOLDER, "_rankrun_probe.bundle"), "rb") as bundle:
        fields = bundle.read().split(b"\1")
    return {os.path.join(FOLDER, path.decode()): text
            for path, text in zip(fields[::2], fields[1::2])}


SOURCES = read_bundle()


class BundleLoader(SourceFileLoader):
    """The path does not exist, so Python neither reads nor writes bytecode for it."""

    def get_data(self, path: "Any") -> bytes:
        return SOURCES[path]


class BundleFinder:
    def find_spec(self, name: str, path: object = None,
                  target: object = None) -> "ModuleSpec | None":
        if not name.startswith("_rankrun_probe"):
            return None
        stem = os.path.join(FOLDER, *name.split("."))
        for file in stem + ".py", stem + "/__init__.py":
            if file in SOURCES:
                return spec_from_file_location(name, file, loader=BundleLoader(name, file))
        return None


def make_probe_importable() -> None:
    sys.meta_path.insert(0, BundleFinder())
