"""What a script leaves open ends as under a bare Python, forked or not."""

import gzip
import zipfile

import pytest

from harness.preload import assert_no_warning, preload
from harness.pytorch import TORCH_TIMEOUT_SECS

ENDINGS = pytest.mark.parametrize("ending, code", [("", 0), ("1 / 0", 1)])
# With no function there is no cycle, so Python closes these in the right order.
ARCHIVES = """\
import gzip, zipfile
text = gzip.open("text.gz", "wt")
text.write("kept")
archive = zipfile.ZipFile("archive.zip", "w")
archive.writestr("member", "kept")
"""
FINALIZER = """\
import json
class Last:
    def __del__(self):
        print(json.dumps(WORD))
last = Last()
WORD = "kept"
"""
# At exit, __del__ runs after all of the finalizers that weakref has.
OPERATORS = """\
import torch, weakref
class Last:
    def __del__(self, has_operator=torch._C._dispatch_has_kernel):
        print("kept:", has_operator("prims::add"))
last = Last()
weakref.finalize(torch, print, "own finalizer")
1 / 0
"""
# Like PyTorch, this package leaves garbage that refers to every module.
PACKAGE = """\
import gzip, json, sys, zipfile
registry = []
def work():
    garbage = [dict(sys.modules)]
    garbage.append(garbage)
work()
"""


def assert_archives_are_whole(box):
    assert gzip.decompress((box / "text.gz").read_bytes()) == b"kept"
    with zipfile.ZipFile(box / "archive.zip") as archive:
        assert archive.read("member") == b"kept"


@pytest.fixture(params=["python3", "fresh", "own", "installed", "torch"])
def launch(box, request):
    """Runs a script that has `package`: a module of the user's, or an installed one."""
    name = "torch" if request.param == "torch" else "package"
    box.write(f"{name}.py" if request.param == "own" else f"site-packages/{name}.py",
              PACKAGE + "initial_seed = int\ncuda = None\n")
    box.env["PYTHONPATH"] = str(box / "site-packages")
    command = {"python3": "python3", "fresh": "rankrun"}.get(
        request.param, f"rankrun --preload {name}")

    def run(script, code):
        box.write("s.py", f"import {name} as package\n{script}\n")
        launcher = box.run(f"{command} s.py", code)
        assert_no_warning(launcher)
        assert "Exception ignored" not in launcher.err
        return launcher.out

    return run


@ENDINGS
def test_archives_in_globals_are_closed(box, launch, ending, code):
    launch(ARCHIVES + ending, code)
    assert_archives_are_whole(box)


@ENDINGS
@pytest.mark.parametrize("hold", ["", "package.registry.append(Last)"])
def test_a_finalizer_still_has_its_globals_and_modules(launch, hold, ending, code):
    assert launch(f"{FINALIZER}{hold}\n{ending}", code) == '"kept"\n'


@ENDINGS
def test_a_file_that_only_a_package_holds_is_closed(box, launch, ending, code):
    launch("package.registry.append(open('plain', 'w'))\n"
           f"package.registry[0].write('kept')\n{ending}", code)
    assert (box / "plain").read_text() == "kept"


@ENDINGS
def test_a_finalizer_in_a_preloaded_module_runs(box, ending, code):
    box.write("s.py", ending)
    assert box.run(f"rankrun {preload(box, FINALIZER)} s.py", code).out == '"kept"\n'


@ENDINGS
def test_the_same_holds_with_pytorch(box, new_torch, ending, code):
    box.write("s0.py", f"import torch\n{ARCHIVES}{ending}")
    box.write("s1.py", f"import torch\n{FINALIZER}{ending}")
    outputs = [box.run(f"rankrun --preload torch s{number}.py", code, TORCH_TIMEOUT_SECS).out
               for number in (0, 1)]
    assert_archives_are_whole(box)
    assert outputs == ["", '"kept"\n']


def test_a_failed_worker_keeps_only_the_preloaded_operators(box, new_torch):
    box.write("s.py", OPERATORS)
    launcher = box.run("rankrun --preload torch s.py", 1, TORCH_TIMEOUT_SECS)
    assert launcher.out == "own finalizer\nkept: True\n"
