"""--preload auto finds the script's installed packages, and an unsafe one costs only itself."""

import json

import pytest

from harness.frameworks import FRAMEWORK_TIMEOUT_SECS
from harness.preload import assert_no_warning

PACKAGE = """\
import os
PID, SEEN = os.getpid(), os.environ.get({variable!r})
"""
# The worker prints which of the packages it has got from the preloader, and what they have seen.
ENDING = """
import json, os, sys
own = {name: module for name, module in sys.modules.items() if hasattr(module, "SEEN")}
os.write(1, json.dumps({
    name: ["own" if module.PID == os.getpid() else "warm", module.SEEN]
    for name, module in own.items()}).encode() + b"\\n")
"""


def install(box, name, code="", variable="SETTING", folder="site-packages"):
    box.env["PYTHONPATH"] = str(box / "site-packages")
    box.write(f"{folder}/{name}.py", PACKAGE.format(variable=variable) + code)


@pytest.fixture(autouse=True)
def packages(box):
    for name in "one", "two":
        install(box, name)


def run(box, script, command="s.py", path="s.py"):
    """Returns the launcher and the packages' states, which must be as without --preload."""
    __tracebackhide__ = True
    box.write(path, script + ENDING)
    fresh = json.loads(box.run(f"rankrun {command}").out)
    launcher = box.run(f"rankrun --preload auto {command}")
    modules = json.loads(launcher.out)
    assert {name: seen for name, (_, seen) in modules.items()} == {
        name: seen for name, (_, seen) in fresh.items()}
    return launcher, sorted(name for name, (start, _) in modules.items() if start == "warm")


def test_certain_imports_are_found_and_no_others(box):
    install(box, "mine", "import two", folder=".")
    box.write("project/__init__.py", "from . import model")
    box.write("project/model.py", "from .data import load\n")
    box.write("project/data.py", "import one\ndef load(): import two\n")
    for script, warm in [
            ("import one, two", ["one", "two"]),
            ("\ufeff# coding: utf-8\r\nfrom one import PID\r\n", ["one"]),
            ("import mine", ["two"]),
            ("import project", ["one"]),
            ("from project.data import load\nload()", ["one", "two"]),
            ("def main():\n import one\nif __name__ == '__main__':\n main()", ["one"]),
            ("def main(on):\n if not on: return\n import one\nmain(0)", []),
            ("import sys, two\nif sys.argv[1:]: import one", ["two"]),
            ("from typing import TYPE_CHECKING\nif TYPE_CHECKING: import one", []),
            ("try: import missing, one\nexcept ImportError: pass\ntry: import two\nfinally: pass",
             ["two"])]:
        launcher, found = run(box, script)
        assert found == warm, script
        assert_no_warning(launcher)


@pytest.mark.parametrize("command, path", [
    ("-m app.train", "app/train.py"), ("-m app", "app/__main__.py"), ("app", "app/__main__.py"),
    ("--run-path s.py", "s.py"), ("--no-python python3 -u app/s.py", "app/s.py")])
def test_each_way_to_name_the_script_works(box, command, path):
    assert run(box, "import one", command, path)[1] == ["one"]


def test_the_variables_above_an_import_apply_to_it(box):
    box.env["OUTER"] = "outer"
    box.write("settings.py", "from os import environ\ndef apply(): environ['SETTING'] = 'own'")
    for change in [
            "os.environ['SETTING'] = 'a'", "os.environ.setdefault('SETTING', 'a')",
            "os.environ.update({'SETTING': 'a'})", "os.environ.update(SETTING='a')",
            "os.environ['SETTING'] = 'a'; os.environ.setdefault('SETTING', 'b')",
            "os.environ['SETTING'] = 'a'; del os.environ['SETTING']",
            "N = 2; os.environ['SETTING'] = os.path.join(os.environ['OUTER'], f'{N}', str(N + 1))",
            "if 'SETTING' not in os.environ: os.environ['SETTING'] = 'a'",
            "os.environ['SETTING'] = os.environ.get('SETTING', '') + 'once'",
            "import settings; settings.apply()", "env = os.environ; env['SETTING'] = 'a'",
            "class C:\n def apply(): os.environ['SETTING'] = 'a'\nC.apply()"]:
        launcher, warm = run(box, f"import os, one\n{change}\nimport two")
        assert warm == ["one", "two"], change
        assert_no_warning(launcher)


def test_a_change_that_only_running_can_tell_leaves_later_imports_alone(box):
    install(box, "dotenv", "del SEEN\ndef load_dotenv(): os.environ['SETTING'] = 'file'")
    install(box, "two", "SEEN = 'vendored'", folder="vendor")
    for change in [
            "os.environ['SETTING'] = os.environ['RANK']",
            "os.environ['SETTING'] = open('s.py').name",
            "if len(sys.argv) == 1: os.environ['SETTING'] = 'a'",
            "for name in ['SETTING']: os.environ[name] = 'a'",
            "N = 'a'\nif sys.argv: N = 'b'\nos.environ['SETTING'] = N",
            "def set(N): os.environ['SETTING'] = N\nN = 'a'\nset('b')",
            "os.environ.update(dict(SETTING='a'))", "from dotenv import load_dotenv; load_dotenv()",
            "sys.path.insert(0, 'rodnev'[::-1] if sys.argv else '')", "sys.path[:0] = ['vendor']",
            "sys.path.insert(0, os.path.join(os.path.dirname(__file__), 'vendor'))"]:
        assert run(box, f"import os, sys, one\n{change}\nimport two")[1] == ["one"], change


def test_a_statement_with_an_unknown_effect_leaves_later_imports_alone(box):
    apply = "def apply(*_): os.environ['SETTING'] = 'a'\n"
    install(box, "site_settings", f"del SEEN\n{apply}")
    install(box, "setter", f"del SEEN\n{apply}apply()")
    box.write("utils/__init__.py", "from .env import apply")
    box.write("utils/env.py", f"import os\n{apply}")
    for change in [
            "from utils import apply; apply()", "from utils.env import *; apply()",
            "import site_settings; site_settings.apply()",
            "class C:\n def __init__(self): os.environ['SETTING'] = 'a'\nC()",
            "class C: os.environ['SETTING'] = 'a'", f"{apply}@apply\ndef f(): pass",
            "import importlib; importlib.import_module('setter')", "if sys.argv: import setter",
            "from unittest import mock\nwith mock.patch.dict(os.environ, SETTING='a'): import two",
            "one.PID += 0", "sys.stderr = sys.stderr", "import logging; logging.basicConfig()"]:
        assert run(box, f"import os, sys, one\n{change}\nimport two")[1] == ["one"], change


def test_ordinary_statements_between_imports_cost_nothing(box):
    script = """\
import argparse, dataclasses, logging, warnings
warnings.filterwarnings("ignore")
log = logging.getLogger(__name__)
parser = argparse.ArgumentParser()
parser.add_argument("--rate", type=float)
@dataclasses.dataclass
class Config:
    sizes: list = dataclasses.field(default_factory=list)
    @property
    def size(self): return len(self.sizes)
    @size.setter
    def size(self, value): pass
with open(__file__) as file:
    log.debug(file.read().strip())
import one"""
    assert run(box, script)[1] == ["one"]


def test_variables_that_packages_set_have_their_usual_effect(box):
    sets = "del SEEN\nos.environ['SETTING'] = 'package'\n"
    install(box, "setter", sets)
    install(box, "unsafe", sets + "seed = os.urandom(4)")
    install(box, "other", variable="OTHER")
    assert run(box, "import unsafe, one, other")[1] == ["other"]
    run(box, "import os\nos.environ['SETTING'] = 'script'\nimport one, setter\n"
             "assert os.environ['SETTING'] == 'package'")


def test_a_variable_that_could_not_be_foreseen_gets_a_warning(box):
    install(box, "setter", "os.environ['SETTING'] = os.environ['RANK']")
    box.write("s.py", "import setter, one")
    box.run("rankrun --preload auto s.py").says("the script sets SETTING too late")


def test_a_constant_change_of_the_path_costs_nothing(box):
    script = ("import sys\nfrom pathlib import Path\n"
              "ROOT = str(Path(__file__).resolve().parents[1])\n"
              "if ROOT not in sys.path: sys.path.insert(0, ROOT)\nimport one")
    assert run(box, script)[1] == ["one"]


def test_an_unknown_value_costs_only_the_module_that_reads_it(box):
    install(box, "hub", variable="HF_HOME")
    launcher, warm = run(box, "import os\nos.environ['HF_HOME'] = os.environ['RANK']\n"
                              "import one, hub, two")
    assert warm == ["one", "two"]
    launcher.says("importing hub reads HF_HOME, which the script sets")


def test_a_framework_that_is_left_out_gets_a_warning_with_the_line(box):
    install(box, "jax")
    launcher, warm = run(box, "import os\nos.environ['XLA_FLAGS'] = os.environ['RANK']\nimport jax")
    launcher.says("each worker imports jax by itself, because s.py:2 may change")


def test_an_old_pytorch_without_dynamo_gets_no_warning(box):
    install(box, "torch/__init__", "initial_seed = int\ncuda = None\n")
    launcher, warm = run(box, "import torch")
    assert_no_warning(launcher)
    assert warm == ["torch"]


def test_none_of_the_users_code_runs_ahead_of_time(box):
    install(box, "host", "import one, plugin")
    install(box, "plugin", "open('runs', 'a').write('.')", folder=".")
    launcher, warm = run(box, "open('runs', 'a').write('.')\nimport plugin, host, two")
    assert warm == ["one", "two"] and (box / "runs").read_text() == "...."
    launcher.says("importing host imports your own module plugin")


@pytest.mark.parametrize("code, reason", [
    ("rank = os.getenv('RANK')", "reads RANK"),
    ("import _thread, time\n_thread.start_new_thread(time.sleep, (900,))", "starts threads"),
    ("log = open('log', 'w')", "leaves .*/log open"),
    ("seed = os.urandom(4)", "draws a random number")], ids=["rank", "thread", "file", "seed"])
def test_an_unsafe_module_costs_only_itself_and_those_that_need_it(box, code, reason):
    install(box, "unsafe", code)
    install(box, "framework", "import one, unsafe")
    install(box, "extension", "import framework")
    launcher, warm = run(box, "import framework, extension, two")
    assert warm == ["one", "two"]
    launcher.says(f"importing unsafe {reason}.*, and framework cannot be imported without it",
                  "importing extension needs a module that is not preloaded")
    assert "fresh interpreters" not in launcher.err


@pytest.mark.parametrize("code", ["import mmap\nkept = mmap.mmap(-1, 8)",
                                  "import multiprocessing\nkept = multiprocessing.Lock()"])
def test_shared_memory_is_left_to_the_workers(box, code):
    install(box, "unsafe", code)
    install(box, "framework", "import one, unsafe")
    launcher, warm = run(box, "import framework, two")
    assert warm == ["one", "two"]
    launcher.says("importing unsafe makes shared memory or a lock")


def test_an_unsafe_packages_own_copies_of_others_go_with_it(box):
    install(box, "vendored", folder="site-packages/vendor")
    install(box, "tracker", "import sys, one\nsys.path.append('site-packages/vendor')\n"
                            "import vendored\nsys.path.pop()\nseed = os.urandom(4)")
    launcher, warm = run(box, "import tracker")
    assert warm == ["one"] and "vendored" not in launcher.err


def test_the_background_thread_of_jemalloc_is_no_hazard(box):
    install(box, "arrow", "import threading, time\n"
                          "thread = threading.Thread(target=time.sleep, args=[900], daemon=True)\n"
                          "thread.start()\n"
                          "with open(f'/proc/self/task/{thread.native_id}/comm', 'w') as name:\n"
                          "    name.write('jemalloc_bg_thd')")
    assert run(box, "import arrow")[1] == ["arrow"]


def test_named_modules_may_be_added(box):
    install(box, "mine", folder=".")
    box.write("s.py", "import mine, one" + ENDING)
    assert json.loads(box.run("rankrun --preload auto,mine s.py").out) == {
        "mine": ["warm", None], "one": ["warm", None]}


def test_a_broken_script_fails_as_it_would_otherwise(box):
    box.write("s.py", "import one\ndef broken(:\n")
    assert "SyntaxError" in box.run("rankrun --preload auto s.py", 1).err
    assert_no_warning(box.run("rankrun --preload auto missing.py", 2))


FRAMEWORKS = """\
import json, multiprocessing, os, sys
before = set(sys.modules)
import lightning, pytorch_lightning, torch, torchmetrics, transformers
model = transformers.GPT2LMHeadModel, transformers.Trainer
torch.optim.AdamW([torch.zeros(1, requires_grad=True)])
os.write(1, json.dumps({
    "ranks": [lightning.fabric.utilities.rank_zero_only.rank,
              pytorch_lightning.utilities.rank_zero_only.rank,
              torchmetrics.utilities.prints.rank_zero_only.rank],
    "private": [transformers.utils.hub.SESSION_ID, multiprocessing.current_process().authkey.hex(),
                torch.initial_seed(), sys.modules["sympy.core.random"].rng.random()],
    "imported": [name for name in set(sys.modules) - before if not name.startswith("_rankrun")],
}).encode() + b"\\n")
"""


def test_lightning_and_transformers_start_warm_with_their_own_ranks(box, torch_frameworks):
    box.write("s.py", FRAMEWORKS)
    launcher = box.run("rankrun --nproc-per-node 2 --preload auto s.py",
                       timeout=FRAMEWORK_TIMEOUT_SECS)
    assert_no_warning(launcher)
    first, second = sorted(map(json.loads, launcher.out.splitlines()),
                           key=lambda each: each["ranks"])
    assert (first["ranks"], second["ranks"]) == ([0] * 3, [1] * 3)
    assert not any(a == b for a, b in zip(first["private"], second["private"]))
    assert len(first["imported"]) < 20, first["imported"]


SCIPY = """\
import os, sys
before = set(sys.modules)
import multiprocess, scipy.stats
assert {"multiprocess", "scipy.stats"} <= before
os.write(1, f"{multiprocess.current_process().authkey.hex()} {scipy.stats.norm.rvs()} "
            f"{scipy.stats.Normal().sample()}\\n".encode())
"""


def test_scipy_and_multiprocess_start_warm_with_their_own_random_numbers(box, jax):
    box.write("s.py", SCIPY)
    launcher = box.run("rankrun --nproc-per-node 2 --preload auto s.py",
                       timeout=FRAMEWORK_TIMEOUT_SECS)
    assert_no_warning(launcher)
    assert len(set(launcher.out.split())) == 6
