"""A worker forked by --preload is like a fresh one."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness.attempts import next_attempt
from harness.gpus import WITH_TWO_GPUS
from harness.isolation import HOSTNAME, require_root
from harness.preload import assert_no_warning, importers, preload, was_forked
from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.times import without_times
from harness.workers import assert_world, order_all

TWO = "rankrun --nproc-per-node 2"


def facts(box):
    return [box.json(f"facts.{rank}.json") for rank in range(2)]


@pytest.mark.parametrize("command", [
    "--tee 3 introspect.py 'a b' '' $'\\xff' '${local_rank}'", "-m introspect",
    "--redirects 3 --run-path introspect.py", "--no-python python3 -u bin/link.py",
])
def test_a_script_sees_what_it_would_in_a_fresh_interpreter(box, command):
    flag = preload(box, "import rankrun, signal\nsignal.signal(signal.SIGCHLD, signal.SIG_IGN)")
    box.write("bin/empty", "")
    (box / "bin/link.py").symlink_to("../introspect.py")
    del box.env["LANG"]
    box.env["PYTHONPATH"] = f"{box.dir}" if "run-path" in command else ""

    def run(flags):
        launcher = box.run(["bash", "-c", f"ulimit -Sn 200; {TWO} {flags} {command}"])
        assert_no_warning(launcher)
        return facts(box), sorted(launcher.out.splitlines())

    assert run("") == run(flag)
    assert len(importers(box)) == 2 + 1
    assert not list(box.tmp.glob("rankrun-??????"))


@pytest.mark.parametrize("ending, code", [
    ("sys.exit(3)", 3), ("raise ValueError('empty batch')", 1), ("def (", 1),
    ("raise KeyboardInterrupt", 130), ("import ctypes; ctypes.string_at(0)", 139),
    ("threading.Timer(0.05, print, ['joined']).start()", 0),
])
def test_a_script_ends_as_it_would_in_a_fresh_interpreter(box, ending, code):
    box.write("s.py", f"import sys, threading, library\n{ending}\n")

    def run(flags):
        launcher = box.run(f"rankrun --quiet {flags} s.py", code)
        return launcher.out, re.sub(r"0x\w+", "", without_times(launcher.err))

    flag = preload(box)
    assert run("") == run(flag)


@pytest.mark.parametrize("ending, code", [("", 0), ("1 / 0", 1)])
def test_nothing_that_was_written_is_lost_at_exit(box, ending, code):
    flag = preload(box, "import atexit\natexit.register(print, 'atexit')\n"
                        "class Registry:\n def use(self): pass")
    box.write("s.py", f"""import ctypes
__import__('library').log = open('log', 'w')
__import__('library').log.write('kept')
__import__('library').Registry.hook = lambda: 0
own = open('own', 'w')
own.write('kept')
libc = ctypes.CDLL(None)
libc.fopen.restype = ctypes.c_void_p
libc.fputs(b'kept', ctypes.c_void_p(libc.fopen(b'c', b'w')))
{ending}
""")
    assert box.run(f"rankrun {flag} s.py", code).out == "atexit\n"
    assert [(box / name).read_text() for name in ("log", "own", "c")] == ["kept"] * 3


def test_modules_are_imported_once_and_the_script_is_read_at_each_attempt(box):
    box.write("s.py", "import library, puppet\npuppet.main()\n")
    launcher = box.start(f"{TWO} --max-restarts 1 {preload(box)} s.py")
    first = next_attempt(box, [HOSTNAME], each=2)
    box.write("s.py", "import library, os, puppet\nos.write(1, b'edited\\n')\npuppet.main()\n")
    first[1].order("fail:boom")
    second = next_attempt(box, [HOSTNAME], first, each=2)
    assert all(map(was_forked, first + second)) and len(importers(box)) == 1
    assert Path(f"/proc/{second[0].pid}/cmdline").read_bytes().endswith(b"\0-u\0s.py\0")
    order_all(second, "exit:0")
    launcher.exits(0).says(r"puppet\.py:\d+: ValueError: boom")
    assert launcher.out.count("edited") == 2
    box.assert_no_process_left()


def test_each_worker_has_its_own_calls_pmi_and_probe(box):
    box.write("s.py", """import os, time, rankrun
pmi = int(os.environ["PMI_FD"])
for request in b"init pmi_version=1 pmi_subversion=1", b"barrier_in":
    os.write(pmi, b"cmd=%s\\n" % request)
    reply = os.read(pmi, 999)
print(reply, os.get_inheritable(pmi), rankrun.all_gather(b"%d" % rankrun.rank()), flush=True)
def sleep_long():
    rankrun.progress()
    time.sleep(900)
sleep_long()
""")
    launcher = box.run(f"{TWO} --pmi --tee 1 --hang-timeout 1 "
                       f"{preload(box, 'import rankrun')} s.py", 124)
    launcher.says(r"in sleep_long, s\.py")
    assert launcher.out.count(r"barrier_out\n' True [b'0', b'1']") == 2
    assert len(importers(box)) == 1 and "fresh" not in launcher.err


def test_more_workers_than_one_message_has_descriptors_for(box):
    box.write("s.py", "import os\nprint(os.environ['RANK'], os.environ['IMPORTED_BY'])\n"
                      "os._exit(0)\n")
    launcher = box.run(["sh", "-c", "ulimit -Sn 100; exec rankrun --nproc-per-node 130 "
                                    f"--tee 3 {preload(box)} s.py"])
    assert {*launcher.out.splitlines()} == {
        f"[default{rank}]:{rank} {importers(box)[0]}" for rank in range(130)}


def test_a_signal_reaches_each_worker_once_and_spares_the_preloader(box):
    launcher = box.start(f"{TWO} --max-restarts 1 {preload(box)} puppet.py count:USR1:USR2")
    first = box.workers(2)
    # Signal every process, and the launcher last, as Slurm does.
    for pid in sorted(box.survivors(), reverse=True):
        os.kill(pid, signal.SIGUSR1)
    for worker in first:
        worker.wait_for_signals("USR1")
    launcher.signal(signal.SIGUSR2)
    for worker in first:
        worker.wait_for_signals("USR1", "USR2")
    first[0].order("exit:1")
    assert all(map(was_forked, next_attempt(box, [HOSTNAME], first, each=2)))
    launcher.signal(signal.SIGTERM)
    launcher.exits(128 + signal.SIGTERM)
    box.assert_no_process_left()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("when", ["importing", "running"])
def test_nothing_outlives_the_launcher(box, when, number):
    flag = preload(box, "import subprocess, time\n"
                        "subprocess.Popen(['sleep', '900'], start_new_session=True)\n"
                        f"open('started', 'w').close()\ntime.sleep({900 * (when == 'importing')})")
    launcher = box.start(f"{TWO} {flag} puppet.py child:detached:stubborn"
                         if number == signal.SIGKILL else f"{TWO} {flag} puppet.py")
    box.wait_for_file("started")
    if when == "running":
        assert all(map(was_forked, box.workers(2)))
    launcher.signal(number)
    launcher.exits(-number if number == signal.SIGKILL else 128 + number)
    box.assert_no_process_left()
    assert not list(box.tmp.iterdir())


def test_success_spares_what_a_worker_left_running(box):
    box.run(f"rankrun {preload(box)} puppet.py child:detached exit:0")
    assert [command for command in box.survivors().values() if "puppet.py" in command]


def test_a_wrapper_may_start_the_interpreter(box):
    box.write("wrapper", '#!/bin/sh\npython3 -c pass\nexport WRAPPED=1\npython3 -O "$@"\n')
    box.write("s.py", "import record\nassert False\nrecord.record()\n")
    box.run(f"{TWO} {preload(box)} s.py", env={"PYTHON_EXEC": "./wrapper"})
    assert_world(box.workers(), 2)
    assert all(was_forked(worker) and worker["WRAPPED"] for worker in box.workers())


@pytest.mark.parametrize("seed", [None, 7])
def test_workers_share_a_seed_only_if_a_module_chose_it(box, seed):
    flag = preload(box, "import random, numpy.random\n" + bool(seed) * (
        f"random.seed({seed}), numpy.random.seed({seed}), random.random(), numpy.random.random()"))
    box.write("s.py", "import os, random, numpy\n"
                      "os.write(1, b'%r %r ' % (random.random(), numpy.random.random()))\n")
    launcher = box.run(f"{TWO} {flag} s.py")
    assert_no_warning(launcher)
    assert len({*launcher.out.split()}) == (2 if seed else 4)


def test_import_time_variables_reach_the_modules_and_a_late_one_is_named(box):
    flag = preload(box, "seen = [os.getenv(name) for name in ('OMP_NUM_THREADS', 'EARLY', 'LATE')]")
    box.write("job.yaml", "launch:\n  env: {EARLY: soon}\n")
    box.write("s.py", "import os\nos.environ.setdefault('LATE', '1')\nos.environ['OTHER'] = '1'\n"
                      "import library\nos.environ['MKL_AFTER'] = '1'\n"
                      "os.write(1, f'{library.seen}\\n'.encode())\n")
    launcher = box.run(f"{TWO} --config job.yaml --quiet {flag} s.py")
    assert launcher.out.count("['1', 'soon', None]") == 2
    assert len(launcher.messages) == 1 and "LATE" in launcher.messages[0]


def test_pytorch_works_in_forked_workers(box, new_torch):
    preload(box)
    methods = ["fork", "spawn", "forkserver"]
    launcher = box.run(
        f"{TWO} --preload torch,torch._dynamo,library warm_torch.py {' '.join(methods)}",
        timeout=TORCH_TIMEOUT_SECS)
    assert_no_warning(launcher)
    one, other = facts(box)
    assert one["importer"] == other["importer"] and one["sum"] == 3
    assert one["seed"] != other["seed"] and one["numpy"] != other["numpy"]
    assert one["threads"] == 1
    assert [one[method] for method in methods] == [[0, 1, 4, 9]] * 3


@pytest.fixture
def bind(box):
    """Runs one worker, bound to the first of two CPUs."""
    require_root("a /dev of its own")
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs CPUs 0 and 1")
    return lambda arguments: box.run(
        f"rankrun --numa-binding exclusive {arguments}", under=WITH_TWO_GPUS,
        env={"HWLOC_SYNTHETIC": "numa:1 core:2 pu:1"}, timeout=TORCH_TIMEOUT_SECS)


def test_numa_binding_narrows_pytorchs_threads_and_a_chosen_seed_stays(box, bind, new_torch):
    flag = preload(box, "import torch\ntorch.manual_seed(7)")
    box.write("s.py", "import os, torch\n"
              "print(os.sched_getaffinity(0), torch.get_num_threads(), torch.initial_seed())\n")
    assert bind(f"{flag} s.py").out == "{0} 1 7\n"


def test_a_module_that_pins_itself_cannot_override_numa_binding(box, bind):
    launcher = bind(f"{preload(box, 'os.sched_setaffinity(0, {1})')} record.py")
    launcher.says("--numa-binding.*fresh interpreters")
