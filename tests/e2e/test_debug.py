"""breakpoint() under --hold, and rankctl debug. slurm/test_hold_on_slurm.py has MUNGE."""

import json
import re
import signal
import subprocess

import pytest

from harness.isolation import OTHER_USER_ID, require_root
from harness.nodes import all_exit, start_static
from harness.pytorch import use_torch

HOLD = "rankrun --nproc-per-node 2 --hold 10m"
WAITS = r"rank 1 waits at at_breakpoint.py:13 .*: (rankctl debug .* --rank 1)$"


@pytest.fixture(autouse=True)
def own_network():
    require_root("a host on which the user has no other run")


def debug(box, command, typed, **options):
    prompt = box.start(command, stdin=subprocess.PIPE, **options)
    prompt.popen.communicate(typed.encode())
    return prompt


@pytest.mark.parametrize("leaving", [
    "c\n", "q\n", "", "b 14\nq\n", "run\ninteract\nn\nn\nw\nexit\n"])
def test_every_way_of_leaving_pdb_lets_the_job_go_on(box, leaving):
    launcher = box.start(f"{HOLD} at_breakpoint.py 1")
    prompt = debug(box, launcher.says(WAITS)[1], f"p 'caf\xe9' * 9000\nloss = 7\n{leaving}")
    prompt.exits(0).says("rank 1 goes on")
    assert "caf\xe9" * 9000 in prompt.out
    launcher.exits(0).prints("rank 1 ends with loss 7$")


def test_the_user_stays_attached_up_to_a_breakpoint_of_pdb(box, new_torch):
    launcher = box.start(f"{HOLD} at_breakpoint.py 1")
    debug(box, launcher.says(WAITS)[1], "b 15\nc\np 'step', step\nq\n").prints("'step', 2")
    launcher.exits(0)


@pytest.mark.parametrize("python", ["debian", "new"])
def test_a_second_breakpoint_call_stops_in_the_script_while_pdb_traces(box, python):
    use_torch(box, python)
    box.write("w.py", "def unused():\n    pass\nfor step in 1, 2:\n    breakpoint()\n    pass\n")
    launcher = box.start("rankrun --hold 10m w.py")
    prompt = debug(box, launcher.says("rankctl debug .*")[0], "b 2\nc\np 'step', step\nq\n")
    prompt.exits(0).prints("'step', 2")
    launcher.exits(0)


def test_a_worker_that_dies_at_the_prompt_is_not_said_to_go_on(box):
    launcher = box.start(f"{HOLD} at_breakpoint.py 1")
    prompt = debug(box, launcher.says(WAITS)[1], "import os; os._exit(5)\n")
    prompt.exits(1).says("the prompt of rank 1 has closed: its process has ended")
    launcher.says("exit 5", "keeps its nodes")


def test_a_breakpoint_that_nobody_attends_waits_once_and_is_no_hang(box):
    launcher = box.run("rankrun --nproc-per-node 2 --hold 3 --hang-timeout 1 "
                       "at_breakpoint.py 1 always")
    assert launcher.err.count("waits at") == launcher.err.count("nobody has debugged rank 1") == 1
    assert "no progress" not in launcher.err


def test_the_hang_limits_apply_again_after_pdb(box):
    box.write("w.py", "import rankrun, time\nrankrun.progress()\nbreakpoint()\ntime.sleep(900)\n")
    launcher = box.start("rankrun --hold 10m --hang-timeout 1 w.py")
    debug(box, launcher.says("rankctl debug .*")[0], "c\n")
    launcher.says(r"\(--hang-timeout\)")


def test_the_hang_limits_apply_to_a_command_that_the_user_has_left_running(box):
    launcher = box.start(f"{HOLD} --hang-timeout 1 at_breakpoint.py 1")
    prompt = box.start(launcher.says(WAITS)[1], stdin=subprocess.PIPE)
    prompt.popen.stdin.write(b"import time; print('asleep'); time.sleep(900)\n")
    prompt.popen.stdin.flush()
    prompt.prints("asleep")
    prompt.signal(signal.SIGINT)
    launcher.says(r"\(--hang-timeout\)")


def test_a_restart_ends_a_prompt_at_which_nobody_types(box):
    launcher = box.start(f"{HOLD} at_breakpoint.py 1")
    prompt = box.start(launcher.says(WAITS)[1], stdin=subprocess.PIPE)
    prompt.prints("Pdb")
    box.run("rankctl restart")
    prompt.exits(1).says("told to save or to stop")


def test_a_stop_signal_reaches_a_worker_that_waits(box):
    box.write("w.py", "import signal, time\nseen = []\n"
              "signal.signal(15, lambda *_: seen.append(1))\n"
              "breakpoint()\nwhile not seen:\n    time.sleep(0.01)\n")
    launcher = box.start("rankrun --hold 10m --shutdown-timeout 10m w.py")
    launcher.says("waits at")
    launcher.signal(signal.SIGTERM)
    launcher.exits(0)


def test_without_hold_or_with_the_users_own_choice_nothing_changes(box):
    box.run("rankrun at_breakpoint.py 0", code=1).says("BdbQuit")
    box.run(f"{HOLD} at_breakpoint.py 1", env={"PYTHONBREAKPOINT": "0"})
    box.write("mine.py", "def hook(): open('called', 'w').close()\n")
    box.run(f"{HOLD} at_breakpoint.py 1",
            env={"PYTHONBREAKPOINT": "mine.hook", "PYTHONPATH": str(box.dir)})
    assert (box.dir / "called").exists()
    box.write("w.py", "import os\nos.environ['PYTHONBREAKPOINT'] = '0'\nbreakpoint()\n")
    box.run(f"{HOLD} w.py")


def test_a_worker_with_a_terminal_uses_it(terminal):
    terminal.enter("rankrun --hold 10m at_breakpoint.py 0")
    terminal.shows(r"\(Pdb\) ")
    terminal.enter("c")
    assert terminal.exit_code() == 0


def test_a_rank_on_another_host_takes_the_users_key(box, network):
    hosts = network.hosts(2)
    launchers = start_static(box, "--hold 10m at_breakpoint.py 1", hosts=hosts)
    launchers[1].says(WAITS)
    box.run("rankctl status", on=hosts[0]).prints("ranks at a breakpoint: 1;")
    box.run("rankctl debug --rank 1", code=125, on=hosts[0], env=box.other_home()).says("key")
    debug(box, "rankctl debug --rank 1", "p loss\n", on=hosts[0]).exits(0).prints("1.25")
    all_exit(launchers, 0)


def test_a_run_that_admits_anyone_is_debugged_only_by_its_user_on_that_node(box, network):
    hosts = network.hosts(2)
    launchers = start_static(box, "--hold 10m --no-auth at_breakpoint.py 1", hosts=hosts)
    launchers[1].says(WAITS)
    port = json.loads(box.run("rankctl status --json", on=hosts[0]).out)["master_port"]
    command = f"rankctl debug --rank 1 --endpoint {hosts[0].address}:{port}"
    for host in hosts:
        box.run(command, code=125, on=host, uid=OTHER_USER_ID).says("nothing can prove")
    debug(box, "rankctl debug --rank 1", "c\n", on=hosts[1]).exits(0)
    all_exit(launchers, 0)


@pytest.mark.parametrize("arguments, complaint", [
    ("debug", "needs --rank"), ("debug --rank -1", "bad value '-1' for --rank"),
    ("debug --rank 0 --job 55_", "bad value '55_' for --job"),
    ("status --job 4294967317", "bad value"),
    ("restart --job 55_[1-3]", "one job's id"), ("restart --json", "does not take --json")])
def test_a_bad_command_line_is_refused(box, arguments, complaint):
    box.run(f"rankctl {arguments}", code=2).says(re.escape(complaint))
