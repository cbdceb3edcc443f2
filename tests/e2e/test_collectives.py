"""allgather, barrier and broadcast: from a shell, from C and from Python."""

import signal

import pytest

from harness.nodes import all_exit, start_static
from harness.ports import free_port
from harness.programs import build_with_librankrun


def script(box, body):
    box.write("job.sh", f"#!/bin/bash\n{body}\n")
    return "--no-python ./job.sh"


def lines(launchers):
    return sorted(line for launcher in launchers for line in launcher.out.splitlines())


def test_a_shell_script_makes_many_calls_on_uneven_nodes(box, network):
    job = script(box, """set -e
        values=('--help' 'a "b"  $c *' '')
        rankctl allgather "${values[RANK]}" >all$RANK
        rankctl barrier
        rankctl progress
        rankctl broadcast "two
lines from $RANK" >>all$RANK
        for round in {1..20}; do rankctl allgather $round.$RANK; done >>all$RANK""")
    for node in 0, 1:
        box.write(f"node{node}.yaml", f"launch:\n  nproc_per_node: {2 - node}\n")
    all_exit(start_static(box, f"--config nodeNODE.yaml {job}", hosts=network.hosts(2)), 0)
    expected = '--help\na "b"  $c *\n\ntwo\nlines from 0\n' + "".join(
        f"{round}.{rank}\n" for round in range(1, 21) for rank in range(3))
    assert [(box / f"all{rank}").read_text() for rank in range(3)] == [expected] * 3


def test_a_c_program_gathers_bytes(box, network, prefix):
    build_with_librankrun(box, prefix, "gather")
    launchers = start_static(
        box, "--nproc-per-node 2 --no-python ./gather", hosts=network.hosts(2))
    assert lines(all_exit(launchers, 0)) == [
        f"rank {rank}: [] [a] [a\0] [a\0b] cd" for rank in range(4)]
    box.run("./gather", code=1).says("not started by rankrun")


PYTHON = """\
import multiprocessing, os, random, rankrun

def value(rank, size):
    return random.Random(rank).randbytes(size)

def refusal(function, *arguments):
    try:
        function(*arguments)
    except rankrun.Error as error:
        return str(error)
    return ""

if __name__ == "__main__":
    rank, size, MIB = rankrun.rank(), rankrun.world_size(), 1 << 20
    assert (rank, size) == (int(os.environ["RANK"]), 4)
    assert rankrun.all_gather(b"\\0\\n" * rank) == [b"\\0\\n" * r for r in range(size)]
    assert rankrun.broadcast(value(3, MIB) if rank == 3 else None, root=3) == value(3, MIB)
    assert rankrun.all_gather(value(rank, MIB - 4)) == [value(r, MIB - 4) for r in range(size)]
    assert "4 MiB" in refusal(rankrun.all_gather, bytes(MIB - 3))
    if rank == 1:
        assert "1 MiB" in refusal(rankrun.all_gather, bytes(MIB + 1))
        assert "0 to 3" in refusal(rankrun.broadcast, b"", 4)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.apply(rankrun.rank) == 1
    assert "rank 2 called broadcast from rank 2" in refusal(rankrun.broadcast, b"", rank // 2 * 2)
    rankrun.progress()
    rankrun.barrier()
    os.write(1, b"done\\n")
"""


def test_python_gathers_bytes_up_to_the_limits(box, network):
    box.write("job.py", PYTHON)
    launchers = start_static(box, "--nproc-per-node 2 job.py", hosts=network.hosts(2))
    assert lines(all_exit(launchers, 0)) == ["done"] * 4


def test_a_barrier_holds_until_the_last_rank_is_in(box):
    job = script(box, """
        [[ $RANK == 3 ]] && until [[ -e in0 && -e in1 && -e in2 ]]; do rankctl progress; done
        touch in$RANK; rankctl barrier && echo in?""")
    launchers = all_exit(start_static(box, f"--nproc-per-node 2 {job}"), 0)
    assert lines(launchers) == ["in0 in1 in2 in3"] * 4


def test_a_rank_that_waits_alone_is_told_which_rank_has_exited(box):
    job = script(box, """rankctl barrier
        case $RANK in
        0) rankctl allgather x; exit $((40 + $?));;
        3) exit 0;;
        *) exec sleep infinity;;
        esac""")
    first, _ = all_exit(start_static(box, f"--nproc-per-node 2 {job}"), 41)
    first.says("^rankctl: allgather: rank 3 .* exited")


def test_a_failed_rank_is_blamed_and_those_who_outlast_the_stop_are_told(box):
    job = script(box, """trap '' TERM; rankctl barrier
        [[ $RANK == 1 ]] && exit 42
        rankctl barrier""")
    box.run(f"rankrun --nproc-per-node 3 --shutdown-timeout 1h {job}", code=42).says(
        "rank 1 .* failed first", "^rankctl: barrier: rank 1 .* failed")


def test_ranks_that_disagree_are_told_and_can_go_on(box):
    job = script(box, """
        if [[ $RANK == 0 ]]; then rankctl barrier; else rankctl allgather x; fi
        rankctl allgather $? | xargs""")
    for launcher in all_exit(start_static(box, job), 0):
        launcher.says("rank 0 called barrier, but rank 1 called allgather")
        assert launcher.out == "1 1\n"


def test_a_restart_begins_afresh(box):
    job = script(box, """attempt=$TORCHELASTIC_RESTART_COUNT
        rankctl barrier
        [[ $attempt$RANK == 01 ]] && exit 1
        rankctl allgather $attempt.$RANK | xargs -r""")
    assert lines(all_exit(start_static(box, f"--max-restarts 1 {job}"), 0)) == ["1.0 1.1"] * 2


def test_calls_complete_while_the_daemon_is_killed_and_restarted(box):
    box.write("job.py", """\
import itertools, os, rankrun
rank = rankrun.rank()
for call in itertools.count():
    order = b"".join(name.encode() for name in os.listdir() if name.endswith(".order"))
    values = rankrun.all_gather(b"%d %d %s" % (call, rank, order))
    assert [v.split()[:2] for v in values] == [[b"%d" % call, b"%d" % r] for r in range(4)]
    if rank == 0 and order and not os.path.exists(order + b".seen"):
        open(order + b".seen", "w").close()
    if b"end" in values[0]:
        break
""")
    listen = f"127.0.0.1:{free_port()}"
    daemon = box.start_daemon(listen=listen)
    launchers = [box.start("rankrun --nnodes 2 --nproc-per-node 2 --rdzv-backend c10d "
                           f"--rdzv-endpoint {listen} job.py") for _ in range(2)]

    def await_calls(name):
        order = box.write(f"{name}.order", "")
        box.wait_for_file(f"{name}.order.seen")
        order.unlink()

    for life in "first", "second":
        await_calls(life)
        daemon.signal(signal.SIGKILL)
        daemon.wait()
        daemon = box.start_daemon(listen=listen)
    await_calls("end")
    all_exit(launchers, 0)


@pytest.mark.parametrize("command, code, fact", [
    ("allgather", 2, "VALUE"), ("allgather a b", 2, "quote"), ("barrier x", 2, "usage"),
    ("allgather $'a\\nb'", 2, "line break"), ("broadcast", 2, "rank 0 must"),
    ("allgather x >/dev/full", 1, "cannot write"),
])
def test_a_bad_call_is_explained(box, command, code, fact):
    box.run(f"rankrun {script(box, f'rankctl {command}')}", code=code).says(f"^rankctl:.*{fact}")


def test_outside_a_worker_only_progress_succeeds(box):
    assert box.run("rankctl progress").err == ""
    for command in "barrier", "allgather x", "broadcast x":
        box.run(f"rankctl {command}", code=1).says("not started by rankrun")
    box.write("job.py", """\
import os, rankrun
del os.environ["RANKRUN_SOCKET"]
rankrun.progress()
rankrun.barrier()
""")
    box.run("rankrun job.py", code=1).says("job.py:4: Error: .*not started by rankrun")


def test_progress_never_waits_for_a_stopped_launcher(box):
    box.write("job.py", """\
import os, socket, time, rankrun
open("ready", "w").close()
while not os.path.exists("go"):
    time.sleep(0.01)
for _ in range(2 * socket.SOMAXCONN):
    rankrun.progress()
open("done", "w").close()
""")
    launcher = box.start("rankrun job.py")
    box.wait_for_file("ready")
    launcher.signal(signal.SIGSTOP)
    box.write("go", "")
    box.wait_for_file("done")
    launcher.signal(signal.SIGCONT)
    launcher.exits(0)


def test_the_module_imports_without_the_probe(box):
    box.write("job.py", "import rankrun\nprint(rankrun.all_gather(b'x'))\n")
    assert box.run("rankrun --no-probe job.py").out == "[b'x']\n"


@pytest.mark.parametrize("flags", ["", "--no-probe"])
def test_a_subprocess_imports_the_module_with_child_env(box, flags):
    box.write("lib/mine.py", "")
    box.write("child.py", "import os, mine, rankrun\n"
                          "assert os.environ['PYTHONPATH'] == 'lib'\n"
                          "assert rankrun.all_gather(b'%d' % rankrun.rank()) == [b'0', b'1']")
    box.write("parent.py", "import subprocess, sys, rankrun\n"
              "subprocess.run([sys.executable, 'child.py'], env=rankrun.child_env(), check=True)")
    box.run(f"rankrun --nproc-per-node 2 {flags} parent.py", env={"PYTHONPATH": "lib"})
