"""The module that pip installs, and python -m rankrun."""

import pytest

from harness.plan import dry_run
from harness.wheels import PIP_INSTALL, assert_job_is_signalled_and_requeued, make_venv

SHOW_PYTHON = "import sys; print(sys.executable)"


@pytest.fixture
def python(box, prefix):
    """The environment's Python, which is not on PATH."""
    box.env["PATH"] = "/usr/bin:/bin"
    return prefix / "bin/python"


def test_outside_a_run_the_calls_raise(box, python):
    box.write("alone.py", """import os, rankrun
rankrun.progress()
assert rankrun.child_env() == dict(os.environ)
for call in rankrun.rank, rankrun.barrier, rankrun.shards:
    try:
        call()
    except rankrun.Error:
        print(call.__name__)
""")
    assert box.run(f"{python} alone.py").out.split() == ["rank", "barrier", "shards"]


def test_mypy_sees_the_types(box, python):
    box.write("typed.py", "import rankrun\nrankrun.all_gather('text')\n")
    box.run(f"mypy --python-executable {python} typed.py", code=1, timeout=300).prints(
        'incompatible type "str"; expected "bytes"')


def test_workers_and_their_children_get_the_launchers_copy(box, prefix):
    box.write("job.py", """import multiprocessing, rankrun
def show():
    print(rankrun.__file__, flush=True)
if __name__ == "__main__":
    show()
    child = multiprocessing.get_context("spawn").Process(target=show)
    child.start()
    child.join()
    rankrun.barrier()
""")
    worker, child = box.run("rankrun job.py").out.splitlines()
    assert worker == child and worker.startswith(str(box.tmp))


def test_a_worker_may_start_python_m_rankrun(box, python):
    box.write("job.py", "import rankrun\nprint(rankrun.all_gather(b'x'))\nrankrun.barrier()\n"
                        "raise ValueError('the probe saw this')\n")
    launcher = box.run(f"{python} -m rankrun --nproc-per-node 2 --no-python "
                       f"{python} -m rankrun job.py", code=1)
    launcher.prints(r"\[b'x', b'x'\]")
    launcher.says("^rankrun: .*ValueError: the probe saw this")


def test_dry_run_names_the_source_of_the_interpreter(box, prefix, python):
    def interpreter(launcher, **env):
        return dry_run(box, launcher=launcher, env=env)["interpreter"]

    assert interpreter(f"{python} -m rankrun") == (str(python), "from python -m rankrun")
    assert interpreter(f"{python} -m rankrun", PYTHON_EXEC="other") == ("other", "from PYTHON_EXEC")
    assert interpreter(prefix / "bin/rankrun") == (
        str(python), "from the environment in which rankrun is installed")


@pytest.mark.parametrize("place", ["--user", "--target target"])
def test_outside_an_environment_only_python_m_chooses_the_python(box, wheels, place):
    python = make_venv(box) / "bin/python"
    box.env["PYTHONPATH"] = "target"
    box.run(f"{python} {PIP_INSTALL} {place} --find-links {wheels} rankrun")
    rankrun = ".local/bin/rankrun" if place == "--user" else "target/bin/rankrun"
    box.write("show.py", SHOW_PYTHON)
    assert box.run(f"{python} -m rankrun show.py").out == f"{python}\n"
    assert box.run(f"{rankrun} show.py").out.startswith("/usr/bin/python")
    # The choice is not passed on to a rankrun that a worker starts.
    nested = box.run(f"{python} -m rankrun --no-python {rankrun} show.py")
    assert nested.out.startswith("/usr/bin/python")


def test_python_m_keeps_its_python_through_srun(box, slurm, wheels):
    python = make_venv(box) / "bin/python"
    box.env["PYTHONUSERBASE"] = str(box / ".local")
    box.run(f"{python} {PIP_INSTALL} --user --find-links {wheels} rankrun")
    assert_job_is_signalled_and_requeued(box, slurm, f"{python} -m rankrun", python)
    # On one node, the launcher hands itself over to a step instead.
    box.write("show.py", SHOW_PYTHON)
    assert slurm.batch("-N1", f"{python} -m rankrun show.py").out == f"{python}\n"
