"""rankctl stacks."""

import json
import os
import signal

from harness.nodes import start_static
from harness.stalls import status_when, wake
from harness.waiting import wait_until
from harness.workers import order_all

SCRIPT = """
import os, time, rankrun
from record import record
def load_batch(): record(), time.sleep(900)
def train(): record(), time.sleep(900)
rankrun.progress()
load_batch() if os.environ["RANK"] == "2" else train()
"""


def stacks(box, flags=""):
    return json.loads(box.run(f"rankctl stacks --json {flags}").out)


def test_equal_stacks_fold_across_nodes_and_the_odd_one_is_first(box, network):
    box.write("w.py", SCRIPT)
    hosts = network.hosts(2)
    start_static(box, "--nproc-per-node 2 w.py", hosts=hosts)
    box.workers(4)
    out = wait_until(lambda: "no progress" in (out := box.run("rankctl stacks", on=hosts[1]).out)
                     and out, "the run to count as stalled")
    assert [line for line in out.splitlines() if line.startswith("rank")] == [
        "rank 2 (node2) is in load_batch, w.py:4", "ranks 0-1,3 are in train, w.py:5"]
    assert f"    <module>, {box.dir}/w.py:7\n" in out


def test_a_run_without_progress_to_go_by_blames_nobody(box):
    box.write("w.py", SCRIPT.replace("rankrun.progress()", ""))
    box.start("rankrun --nproc-per-node 3 w.py")
    box.workers(3)
    answer = stacks(box)
    assert not answer["stalled"]
    assert [(group["ranks"], group["suspect"]) for group in answer["groups"]] == [
        ("2", False), ("0-1", False)]


def test_a_stopped_rank_is_told_apart_and_stays_stopped(box):
    box.start("rankrun --nproc-per-node 2 puppet.py")
    stopped = box.workers(2)[1]
    os.kill(stopped.pid, signal.SIGSTOP)
    stopped.wait_for_state("T")
    assert {group["ranks"]: group["state"] for group in stacks(box)["groups"]} == {
        "0": "working", "1": "stopped"}
    stopped.wait_for_state("T")


def test_an_uninterruptible_rank_is_told_apart(box):
    # This script's child opens a pipe before exec, and until then vfork blocks the parent.
    box.write("w.py", "import os, record\nos.mkfifo('pipe')\nrecord.record()\n"
              "os.posix_spawn('/bin/true', ['true'], {}, file_actions=["
              "(os.POSIX_SPAWN_OPEN, 0, 'pipe', os.O_RDONLY, 0)])")
    box.start("rankrun w.py")
    box.workers(1)[0].wait_for_state("D")
    box.run("rankctl stacks").prints(r"rank 0 \(\S+\) is in uninterruptible sleep")


def test_a_process_that_did_not_register_gets_no_signal(box):
    box.start("rankrun --no-probe puppet.py count:URG:USR1:USR2:HUP")
    worker, = box.workers(1)
    box.run("rankctl stacks").prints("shows no Python stack")
    os.kill(worker.pid, signal.SIGHUP)
    worker.wait_for_signals("HUP")


def test_a_program_that_python_has_executed_gets_no_signal(box):
    box.write("w.py", "import os, sys\n"
              "os.execv(sys.executable, [sys.executable, 'puppet.py', 'count:URG:HUP'])")
    box.start("rankrun w.py")
    worker, = box.workers(1)
    box.run("rankctl stacks").prints("shows no Python stack")
    os.kill(worker.pid, signal.SIGHUP)
    worker.wait_for_signals("HUP")


def test_a_daemon_gives_stacks_and_the_run_goes_on(box):
    daemon = box.start_daemon()
    launcher = box.start(f"rankrun --rdzv-backend c10d --rdzv-endpoint {daemon.endpoint} "
                         "--nproc-per-node 2 puppet.py count:USR1:USR2")
    workers = box.workers(2)
    groups = stacks(box, f"--endpoint {daemon.endpoint}")["groups"]
    assert all("puppet.py" in group["frames"][-1] for group in groups) and groups
    order_all(workers, "exit:0")
    launcher.exits(0)
    assert not workers[0].signals


def test_a_run_that_is_still_joining_says_so(box):
    box.start("rankrun --nnodes 2 --master-port 29511 puppet.py")
    status_when(box, lambda status: status["state"] == "joining")
    box.run("rankctl stacks").prints("no workers are running")


def test_a_file_name_cannot_send_escape_codes_to_the_terminal(box):
    box.write("w.py", "import time, record\nrecord.record()\n"
              "exec(compile('time.sleep(900)', 'a\\033[2Jb.py', 'exec'))")
    box.start("rankrun w.py")
    box.workers(1)
    assert "\033" not in box.run("rankctl stacks").prints(r"a\\x1b\[2Jb.py").string


def test_a_verdict_shows_only_some_of_many_stacks(box):
    box.write("w.py", "import os, time, rankrun\nrankrun.barrier()\nrankrun.progress()\n"
              "exec(compile('time.sleep(900)', 'rank' + os.environ['RANK'] + '.py', 'exec'))")
    launcher = box.start("rankrun --nproc-per-node 10 --hang-timeout 5 w.py")
    wait_until(lambda: box.start("rankctl stacks").wait() == 0
               and len(stacks(box)["groups"]) == 10, "every rank's stack")
    launcher.exits(124).says("more groups; see rankctl")


def test_the_probe_raises_no_sigpipe_in_a_script_that_outlives_the_launcher(box):
    box.write("w.py", "import os, signal, sys, c_poll\n"
              "signal.signal(signal.SIGPIPE, signal.SIG_DFL)\n"
              "link = sys.modules['_rankrun_probe.link'].Link()\n"
              "c_poll.until_woken('fifo')\nprint('sent', link.send(11))")
    box.run("rankrun --no-python sh -c 'python3 w.py >out & until [ -s out ]; do sleep .1; done'")
    wake(box, "fifo")
    wait_until(lambda: "sent False" in (box / "out").read_text(), "the script to go on")
