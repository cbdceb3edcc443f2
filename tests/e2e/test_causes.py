"""The launcher finds the true cause in a script that does nothing to help."""

import signal

import pytest

from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.ports import free_port
from harness.sandbox import WORKERS


def line_of(script, text):
    lines = (WORKERS / script).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.mark.parametrize("command", ["puppet.py", "-m puppet", "--run-path puppet.py"])
def test_an_exception_is_reported_with_its_file_and_line(box, command):
    launcher = box.start(f"rankrun --nproc-per-node 2 --report r.json {command}",
                         env={"PYTHONPATH": "."})
    box.workers(2)[1].order("fail:batch is empty")
    line = line_of("puppet.py", "raise ValueError")
    launcher.exits(1).says(
        "^rankrun: rank 1 ", f"^rankrun:.*puppet.py:{line}: ValueError: batch is empty",
        "^Traceback")
    assert box.json("r.json")["cause"]["message"] == "ValueError: batch is empty"


def test_every_node_blames_the_rank_that_raised_not_those_it_broke(box, each_torch):
    flags = f"--nnodes 2 --nproc-per-node 2 --master-port {free_port()}"
    launchers = [
        box.start(f"rankrun {flags} --node-rank {node} --report {node}.json "
                  "raise_in_collective.py 3") for node in (0, 1)]
    line = line_of("raise_in_collective.py", "raise ValueError")
    for node, launcher in enumerate(launchers):
        launcher.exits(1, TORCH_TIMEOUT_SECS).says(
            "^rankrun: rank 3 ", f"^rankrun:.*raise_in_collective.py:{line}: ValueError")
        assert sum("failed first" in message for message in launcher.messages) == 1
        assert box.json(f"{node}.json")["cause"].items() >= {
            "rank": 3, "message": "ValueError: batch is empty"}.items()


def test_a_segfault_is_reported_with_its_python_stack(box):
    launcher = box.run("rankrun --report r.json puppet.py segfault", 128 + signal.SIGSEGV)
    line = line_of("puppet.py", "ctypes.string_at")
    launcher.says("^rankrun:.*SEGV", rf"^rankrun:.*puppet.py\D+{line}\b")
    assert box.json("r.json")["cause"]["kind"] == "signal"


def test_an_abort_while_python_exits_does_not_change_an_exceptions_exit_code(box):
    box.write("train.py", "import atexit, os\natexit.register(os.abort)\n1 / 0\n")
    box.run("rankrun --report r.json train.py", code=1).says("failed first: exit 1")
    assert box.json("r.json")["cause"].items() >= {
        "kind": "exit", "message": "ZeroDivisionError: division by zero"}.items()


def test_an_abort_without_an_exception_is_reported_as_a_signal(box):
    box.write("train.py", "import atexit, os\natexit.register(os.abort)\n")
    box.run("rankrun train.py", 128 + signal.SIGABRT).says("failed first: killed by SIGABRT")


def test_an_out_of_memory_kill_is_reported_as_such(box, make_cgroup):
    cgroup = make_cgroup("memory")
    cgroup.limit_memory("150M")
    launcher = box.start("rankrun --nproc-per-node 2 --report r.json puppet.py",
                         under=cgroup.enter)
    box.workers(2)[1].order("hoard_memory")
    launcher.exits(128 + signal.SIGKILL).says("^rankrun:.*memory")
    assert box.json("r.json")["cause"].items() >= {"kind": "oom", "rank": 1}.items()


def test_no_probe_leaves_only_the_exit_code(box):
    launcher = box.run("rankrun --no-probe puppet.py fail:secret", code=1)
    assert "secret" in launcher.err
    assert "secret" not in "".join(launcher.messages)


@pytest.mark.parametrize("env", [{}, {"PYTHONPATH": ""}, {"PYTHONPATH": "/a:b"}], ids=str)
def test_the_script_sees_the_path_that_the_user_set(box, env):
    box.write("path.py", "import os, sys; print(os.environ.get('PYTHONPATH'), sys.path)")
    alone = box.run("python3 path.py", env=env)
    assert box.run("rankrun path.py", env=env).out == alone.out


def test_the_users_sitecustomize_still_runs_once(box):
    box.write("site/sitecustomize.py", "print('customized'); MARK = 'mine'")
    box.write("show.py", "import sitecustomize; print(sitecustomize.MARK)")
    launcher = box.run("rankrun show.py", env={"PYTHONPATH": "site"})
    assert launcher.out == "customized\nmine\n"


def test_the_probe_imports_nothing_heavy(box, new_torch):
    box.write("modules.py", "import sys; print(*sys.modules)")
    imported = set(box.run("rankrun modules.py").out.split())
    assert "sys" in imported
    assert not imported & {"torch", "numpy", "json", "re", "logging", "threading"}


def test_the_scripts_own_exception_hook_still_runs(box):
    box.write("hook.py", "import sys\nsys.excepthook = lambda *_: print('mine')\n1 / 0\n")
    assert box.run("rankrun hook.py", code=1).out == "mine\n"


def test_an_exception_that_a_child_process_dies_of_is_not_the_cause(box):
    box.write("parent.py", """\
import subprocess, sys
subprocess.run([sys.executable, "puppet.py", "fail:harmless"])
sys.exit(5)
""")
    launcher = box.run("rankrun parent.py", code=5)
    assert "harmless" not in "".join(launcher.messages)
