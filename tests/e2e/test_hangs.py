"""--hang-warn and --hang-timeout, with workers that report their own progress."""

import json
import signal

import pytest

from harness.nodes import all_exit, start_static
from harness.ports import free_port
from harness.stalls import assert_no_alarm, shell_worker, status_when, wake
from harness.waiting import let_time_pass, wait_until
from harness.workers import order_all

FLAGS = "--nproc-per-node 3 --report r.json"


@pytest.mark.parametrize("between, said", [
    ("true", r"rank 1 \(\S+\) (is behind, at step 2|shows no Python stack)"),
    ("rankctl barrier", "ranks 0,2 wait in barrier")])
def test_a_shell_worker_that_stops_reporting_is_named(box, between, said):
    launcher = box.run(f"rankrun {FLAGS} --hang-timeout 1 {shell_worker(box, 1, between)}", 124)
    launcher.says("no progress for", said)
    assert box.json("r.json")["cause"].items() >= {"kind": "hang", "rank": 1}.items()
    box.assert_no_process_left()


def test_a_wait_in_the_rankrun_module_is_shown_at_the_scripts_line(box):
    box.write("s.py", "import rankrun, time\nrankrun.progress()\n"
                      "if rankrun.rank() == 1:\n    time.sleep(900)\nrankrun.barrier()\n")
    box.run(f"rankrun {FLAGS} --hang-timeout 1 s.py", 124).says(
        r"ranks 0,2 wait in barrier, from <module>, s\.py:5")


def test_of_ranks_that_all_look_alike_the_one_with_fewest_steps_is_named(box):
    box.write("w.sh", "#!/bin/sh\nrankctl progress; [ $RANK = 2 ] || rankctl progress; sleep 900")
    box.run(f"rankrun {FLAGS} --hang-timeout 1 --no-python ./w.sh", 124).says(
        r"rank 2 \(\S+\) is behind, at step 1")


def test_a_hang_spends_a_restart(box):
    launchers = start_static(box, "--max-restarts 1 --hang-timeout 1 --report r.json "
                             + shell_worker(box, 1, "rankctl barrier"))
    all_exit(launchers, 0)[0].says("no progress for 1s.*rank 1", "restart 1 of 1")
    assert box.json("r.json").items() >= {"restarts": 1, "cause": None}.items()


@pytest.mark.parametrize("steps_before_loss", [True, False])
@pytest.mark.parametrize("nodes, lost", [("3", 2), ("3", 1), ("2:3", 2), ("2:3", 1)])
def test_both_limits_outlast_the_loss_of_a_finished_node(box, nodes, lost, steps_before_loss):
    flags = (f"--nnodes {nodes} --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:{free_port()} "
             "--rdzv-conf last_call_timeout=600 --hang-warn 3 --hang-timeout 4 --verbose")
    launchers = []
    for i in range(3):
        launchers.append(box.start(f"env LAUNCHER={i} rankrun {flags} puppet.py"))
        launchers[i].says("reached")
    workers = sorted(box.workers(3), key=lambda worker: int(worker["RANK"]))
    victim = launchers.pop(int(workers[lost]["LAUNCHER"]))
    workers[lost].order("exit:0")
    wait_until(lambda: "finished" in box.run("rankctl status").out, "the node to finish")
    if steps_before_loss:
        workers[0].order("progress")
        wait_until(lambda: "step 1" in box.run("rankctl status").out, "the step")
    victim.signal(signal.SIGKILL)
    launchers[0].says("lost .*(had finished|no workers running)")
    if not steps_before_loss:
        workers[0].order("progress")
    all_exit(launchers, 124)[0].says("warning: no progress for", r"\(--hang-timeout\)")


def start_two_nodes(box, flags):
    """Each node has its own flags. Returns the launchers, and the workers by rank."""
    common = f"--nnodes 2 --master-addr 127.0.0.1 --master-port {free_port()}"
    launchers = [box.start(f"rankrun {common} --node-rank {node} {own} puppet.py")
                 for node, own in enumerate(flags)]
    return launchers, sorted(box.workers(2), key=lambda worker: int(worker["RANK"]))


@pytest.mark.parametrize("stepping", [0, 1])
@pytest.mark.parametrize("longer", ["off", "1h"])
def test_of_two_timeouts_the_longer_applies_whoever_reports(box, longer, stepping):
    launchers, workers = start_two_nodes(
        box, [f"--hang-warn 2 --hang-timeout {timeout}" for timeout in ("500ms", longer)])
    workers[stepping].order("progress")
    launchers[0].says("warning: no progress for 2s")
    order_all(workers, "exit:0")
    all_exit(launchers, 0)[0].says(r"differ in --hang-timeout: \S+ has \w+, and \S+ has \w+")
    assert launchers[0].err.count("differ") == 1


def test_of_two_warning_times_the_longer_applies(box):
    launchers, workers = start_two_nodes(box, ["--hang-warn 300ms", "--hang-warn 2"])
    workers[0].order("progress")
    launchers[0].says("differ in --hang-warn", "warning: no progress for [2-9]s")


def test_a_straggler_is_replaced_only_if_every_node_says_so(box):
    launchers, workers = start_two_nodes(box, ["--stragglers report", "--stragglers replace"])
    workers[0].order("train:6:10000")
    wait_until(lambda: "step 120" in box.run("rankctl status").out, "the first node's steps")
    workers[1].order("train:6:15000")
    launchers[0].says("differ in --stragglers", "rank 1 .* is a straggler")
    order_all(workers, "exit:0")
    assert "no spare is free" not in all_exit(launchers, 0)[0].err


def test_a_probe_whose_first_mark_comes_with_its_offer_is_asked_if_it_is_busy(box):
    box.write("w.py", r"""
import rankrun
from rankrun._call import HEADER, Connection
OFFER_STACKS, MONITOR_STARTED = 12, b"\3"
probe = Connection().socket
probe.sendall(HEADER.pack(OFFER_STACKS, 0, 0, 0) + MONITOR_STARTED)
rankrun.progress()
assert probe.recv(1) == b"B"
""")
    box.run("rankrun --hang-timeout 2 w.py", 0)


def test_a_warning_comes_once_and_ends_nothing(box):
    launcher = box.start(f"rankrun {FLAGS} --hang-warn 500ms puppet.py progress")
    workers = box.workers(3)
    launcher.says("warning: no progress for")
    let_time_pass(2)
    workers[0].order("progress")
    launcher.says("progress again, after [2-9]")
    order_all(workers, "exit:0")
    assert launcher.exits(0).err.count("no progress") == 1


def test_a_warning_and_a_status_interrupt_no_c_call(box):
    box.write("w.py", "import rankrun, c_poll\nrankrun.progress()\nc_poll.until_woken('fifo')")
    launcher = box.start("rankrun --hang-warn 300ms w.py")
    launcher.says("no progress", "shows no Python stack", "rankctl stacks reads the missing")
    box.run("rankctl status")
    assert launcher.out.split() == ["fifo"]
    wake(box, "fifo")
    assert launcher.exits(0).out.split() == ["fifo", "woken"]


def test_a_worker_that_the_timeouts_signal_wakes_still_counts_as_hung(box):
    box.write("w.py", "import rankrun, c_poll\nrankrun.progress()\nc_poll.until_woken('fifo')\n"
                      "rankrun.progress()")
    box.run("rankrun --hang-timeout 1 --report r.json w.py", 124).prints("interrupted")
    assert box.json("r.json")["cause"]["kind"] == "hang"


@pytest.mark.parametrize("ranks, finding", [
    ("barrier sleep barrier", r"rank 1 \(\S+\) shows no Python stack"),
    ("step+sleep step+sleep sleep", r"rank 2 \(\S+\) is behind, at step 1"),
    ("barrier sleep sleep", "the evidence names no rank"),
    ("leave sleep", "the evidence names no rank")])
def test_a_warning_blames_no_rank_for_a_stack_that_it_could_not_read(box, ranks, finding):
    box.write("w.py", """import sys, time, rankrun
deeds = sys.argv[1 + rankrun.rank()]
rankrun.barrier()
for _ in range(1 + ("step" in deeds)):
    rankrun.progress()
if "barrier" in deeds:
    rankrun.barrier()
if deeds != "leave":
    time.sleep(900)
""")
    box.start(f"rankrun --nproc-per-node {len(ranks.split())} --hang-warn 1 w.py {ranks}").says(
        rf"no progress for \S+ {finding}")


def test_equal_stacks_blame_nobody(box):
    launcher = box.run(f"rankrun {FLAGS} --hang-timeout 1 puppet.py progress sleep_long", 124)
    launcher.says("the evidence names no rank", r"ranks 0-2 are in sleep_long, puppet.py:\d+")
    assert box.json("r.json")["cause"].items() >= {
        "kind": "hang", "rank": None, "node": None}.items()


def test_a_rank_that_left_while_the_others_wait_for_it_is_named(box):
    # A frame in a file of this name passes for a collective.
    box.write("my/torch/distributed/distributed_c10d.py", "def all_reduce(f): f(900)")
    box.write("w.py", "import os, time, rankrun, my.torch.distributed.distributed_c10d as dist\n"
              "rankrun.progress()\nif os.environ['RANK'] != '2': dist.all_reduce(time.sleep)")
    box.run(f"rankrun {FLAGS} --hang-timeout 1 w.py", 124).says(
        r"hang-timeout\): rank 2 \(\S+\) has exited", "ranks 0-1 wait in all_reduce")


def test_a_run_that_never_reports_progress_is_left_alone(box):
    assert_no_alarm(box.run("rankrun --hang-warn 100ms --hang-timeout 200ms --no-python sleep 2"))


def test_each_attempt_gets_its_start_up(box):
    box.write("w.sh", "#!/bin/sh\n[ $TORCHELASTIC_RESTART_COUNT = 1 ] && exec sleep 2\n"
              "rankctl progress; exit 3")
    box.run("rankrun --max-restarts 1 --hang-timeout 500ms --no-python ./w.sh")


def test_one_rank_that_makes_progress_is_enough(box):
    box.write("w.sh", "#!/bin/sh\nrankctl progress\nfor i in $(seq 40); do\n"
              "[ $RANK = 1 ] && rankctl progress; sleep 0.1; done")
    all_exit(start_static(box, "--hang-timeout 2 --no-python ./w.sh"), 0)


def test_time_spent_suspended_is_no_hang(box):
    daemon = box.start_daemon()
    launcher = box.start(f"rankrun --rdzv-backend c10d --rdzv-endpoint {daemon.endpoint} "
                         "--hang-timeout 3 puppet.py progress")
    worker, = box.workers(1)
    status_when(box, lambda status: status["step"] == 1)
    launcher.signal(signal.SIGSTOP)
    let_time_pass(4)
    launcher.signal(signal.SIGCONT)
    box.run("rankctl stacks")
    worker.order("exit:0")
    launcher.exits(0)


def test_a_hang_is_still_found_by_a_daemon_that_has_restarted(box):
    daemon = box.start_daemon()
    launcher = box.start(f"rankrun --rdzv-backend c10d --rdzv-endpoint {daemon.endpoint} "
                         "--hang-timeout 4 puppet.py progress")
    status_when(box, lambda status: status["step"] == 1)
    daemon.signal(signal.SIGKILL)
    daemon.wait()
    box.start_daemon(listen=daemon.endpoint)
    launcher.exits(124)


@pytest.mark.parametrize("flag", ["--hang-warn soon", "--hang-timeout -1", "--stragglers fast"])
def test_a_bad_value_is_refused(box, flag):
    box.run(f"rankrun {flag} record.py", 2).says(flag.split()[0])


def test_yaml_may_say_off(box):
    box.write("job.yaml", "launch:\n  hang_warn: off\n  hang_timeout: 0\n  stragglers: false\n")
    box.run("rankrun --config job.yaml record.py")


def test_stacks_agree_with_a_warning(box):
    box.start("rankrun --nproc-per-node 2 --hang-warn 300ms puppet.py progress").says("no progress")
    answer = json.loads(box.run("rankctl stacks --json").out)
    assert answer["stalled"] and all(group["frames"] for group in answer["groups"])
