"""What a preloaded module has made or copied is each worker's own."""

import pytest

from harness.preload import assert_no_warning, importers, preload

TWO = "rankrun --nproc-per-node 2"
OUTER_RANK = pytest.mark.parametrize("outer", [{}, {"RANK": "7"}], ids=["unset", "launchers"])


def printed(box, code, expression, flags="", **options):
    """The launcher, and the expression's value on each rank."""
    box.write("s.py", "import os\nfrom library import *\n"
                      f"os.write(1, f'{{os.environ[\"RANK\"]}} {{{expression}}}\\n'.encode())\n")
    launcher = box.run(f"{TWO} {flags} {preload(box, code)} s.py", **options)
    return launcher, [line[2:] for line in sorted(launcher.out.splitlines())]


def printed_when_forked(box, code, expression, **options):
    launcher, values = printed(box, code, expression, **options)
    assert_no_warning(launcher)
    assert len(importers(box)) == 1
    return values


@OUTER_RANK
@pytest.mark.parametrize("copy", [
    "dict(os.environ)", "os.environ.copy()", "{**os.environ, 'EXTRA': '1'}",
    "__import__('copy').deepcopy(dict(os.environ))",
    "{name: value for name, value in os.environ.items() if name.startswith('RANK')}",
])
def test_a_kept_copy_of_the_variables_becomes_the_workers(box, copy, outer):
    assert printed_when_forked(box, f"env = {copy}", 'env["RANK"]', env=outer) == ["0", "1"]


def test_a_kept_copy_holds_what_the_worker_has_and_no_more(box):
    assert printed_when_forked(
        box, "env = dict(os.environ)", "env.items() ^ os.environ.items()") == ["set()"] * 2


@OUTER_RANK
@pytest.mark.parametrize("code", [
    "rank = dict(os.environ).get('RANK')",
    "rank = os.environ.copy().get('RANK')",
    "rank = next((value for name, value in os.environ.items() if name == 'RANK'), None)",
    "env = list(os.environ.items())\nrank = ''.join(v for n, v in env if n[:5] == 'RANK')",
])
def test_a_rank_taken_from_a_copy_means_fresh_interpreters(box, code, outer):
    launcher, ranks = printed(box, code, "rank", env=outer)
    launcher.says("(RANK|variables) before the workers have theirs.*fresh interpreters")
    assert ranks == ["0", "1"]


def test_a_harmless_copy_costs_nothing(box):
    code = """import subprocess
subprocess.run(["true"], env={**os.environ, "LC_ALL": "C"}, check=True)
home = os.environ.copy().get("HOME")
for name in os.environ: pass
saved = dict(os.environ); os.environ.clear(); os.environ.update(saved)
"""
    assert printed_when_forked(box, code, '[n for n in os.environ if "PRELOAD" in n], home',
                               env={"RANK": "7"}) == [str(([], str(box.dir)))] * 2


def test_only_generators_without_a_seed_differ(box):
    code = """import copy, random
from numpy.random import PCG64, Generator, Philox, RandomState, default_rng
unseeded = [random.Random(), default_rng(), Generator(Philox()), RandomState()]
seeded = [random.Random(1), copy.deepcopy(random.Random(1)), default_rng(2**127 + 1),
          RandomState(1), copy.deepcopy(RandomState(1)), copy.deepcopy(default_rng(1)),
          Generator(PCG64(1).jumped()), Generator(Philox(1).jumped())]
"""
    one, other = map(str.split, printed_when_forked(
        box, code, '" ".join(str(each.random()) for each in unseeded + seeded)'))
    assert [a == b for a, b in zip(one, other)] == [False] * 4 + [True] * 8


def test_what_is_printed_at_import_is_printed_once(box):
    code = "import ctypes\nprint('  python')\nctypes.CDLL(None).puts(b'  c')"
    assert printed_when_forked(box, code, "0") == ["c", "python", "0", "0"]


@pytest.mark.parametrize("draw", [
    "os.urandom(8)", "uuid.uuid4()", "secrets.token_hex(16)", "secrets.randbelow(1 << 60)",
    "random.random()", "random.Random().random()", "numpy.random.random()",
    "numpy.random.default_rng().random()", "numpy.random.SeedSequence().entropy",
    "(kept := numpy.random.default_rng()).random()", "(kept := numpy.random.RandomState()).rand()"])
def test_a_random_number_is_not_shared(box, draw):
    code = f"import numpy.random, random, secrets, uuid\nseed = {draw}"
    launcher, seeds = printed(box, code, "seed")
    launcher.says("importing library draws a random number; that is left to the workers")
    assert len({*seeds}) == 2


@pytest.mark.parametrize("code, reason", [
    ("import gzip\nshared = gzip.open(f'log.{os.getpid()}.gz', 'wt')", "open for writing"),
    ("import ctypes\nctypes.CDLL(None).fopen(b'log', b'a')", "log open for writing"),
    ("import sqlite3\nshared = sqlite3.connect('db')", "db open for writing"),
    ("import socket\nshared = socket.socketpair()", "a connection or a pipe")])
def test_what_is_open_for_writing_is_not_shared(box, code, reason):
    launcher, importers = printed(box, code, 'os.environ["IMPORTED_BY"] == str(os.getpid())')
    launcher.says(f"importing library leaves .*{reason}")
    assert importers == ["True"] * 2


def test_each_worker_reads_all_of_a_file_opened_at_import(box):
    box.write("data", "x" * 100_000)
    assert printed_when_forked(
        box, "data = open('data')\ndata.read(1)", "len(data.read())") == ["99999"] * 2


@pytest.mark.parametrize("code", [
    "name = (kept := tempfile.TemporaryDirectory()).name",
    "name = (kept := tempfile.NamedTemporaryFile()).name",
    "name = tempfile.mkdtemp(); atexit.register(os.rmdir, name)",
    "number, name = tempfile.mkstemp(); os.close(number); atexit.register(os.unlink, name)",
    "os.makedirs(name := f'scratch-{os.getpid()}')"])
def test_a_temporary_file_is_not_shared(box, code):
    launcher, names = printed(box, f"import atexit, tempfile\n{code}", "name")
    launcher.says("temporary file or folder.*fresh interpreters")
    assert len({*names}) == 2 and not list(box.tmp.iterdir())


def test_a_temporary_file_that_is_gone_costs_nothing(box):
    code = "import tempfile\nwith (scratch := tempfile.TemporaryDirectory()): pass"
    assert printed_when_forked(box, code, "os.path.exists(scratch.name)") == ["False"] * 2


def test_a_module_in_the_working_folder_is_found_as_by_python(box):
    flag = preload(box)
    launcher = box.run(f"{TWO} {flag} --no-python python3 -c 'import library'")
    assert_no_warning(launcher)
    assert len(importers(box)) == 1
    box.write("s.py", "import library")
    box.run(f"rankrun {flag} --run-path s.py", 1).says("importing library raises ModuleNotFound")
