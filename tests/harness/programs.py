"""Builds the tests' C code: libraries to load, and workers as their users would."""

import shutil

import pytest

from .isolation import admin


def build_library(source, folder):
    library = folder / source.with_suffix(".so").name
    admin("gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source)
    return library


def build_with_librankrun(box, prefix, name):
    folder = next(path for path in [*prefix.glob("lib*/pkgconfig"), *prefix.glob("lib/*/pkgconfig")]
                  if (path / "rankrun.pc").exists())
    box.run(["sh", "-c", f"gcc -Wall -Werror -o {name} {name}.c "
             "-Wl,-rpath,$(pkg-config --variable=libdir rankrun) "
             "$(pkg-config --cflags --libs rankrun)"], env={"PKG_CONFIG_PATH": str(folder)})


def build_with_mpich(box, name):
    if not shutil.which("mpicc.mpich", path=box.env["PATH"]):
        pytest.skip("needs mpich and libmpich-dev; run contrib/setup.sh")
    box.run(f"mpicc.mpich -o {name} {name}.c")
