"""Hosts with an old kernel, or with few processes or descriptors to give."""

import re

import pytest

from harness.workers import order_all

KINDS_OF_RUN = {
    "plain": "--no-python true",
    "logs": "--log-dir logs --tee 3 --report r.json --no-python true",
    "preload": "--preload json empty.py",
    "shards": "--shards 2 --no-python true",
    "services": "--pmi --xgboost --no-python true",
    "elastic": "--nnodes 1:2 --rdzv-backend c10d --rdzv-endpoint localhost "
               "--rdzv-conf last_call_timeout=0 --no-python true",
}


@pytest.mark.parametrize("flags", ["", "--tee 3", "--preload json"])
def test_a_kernel_as_old_as_that_of_rhel_8(box, flags):
    box.run("gcc -o old_kernel old_kernel.c")
    launcher = box.start(f"./old_kernel rankrun --nproc-per-node 2 --max-restarts 1 {flags} "
                         "puppet.py child:detached")
    box.workers(2)[1].order("exit:7")
    launcher.says("rank 1 .*exit 7")
    order_all(box.workers(4), "exit:9")
    launcher.exits(9)
    box.assert_no_process_left()


def succeeds_or_says_why(box, command, **options):
    launcher = box.start(command, **options)
    code = launcher.wait()
    assert 0 <= code < 128, launcher.err
    assert code == 0 or re.search("cannot|ulimit|open files", launcher.err), launcher.err
    box.assert_no_process_left()
    return code == 0


@pytest.mark.parametrize("kind", KINDS_OF_RUN)
def test_a_start_with_any_number_of_processes(box, make_cgroup, kind):
    box.write("empty.py", "")
    cgroup = make_cgroup("pids")
    outcomes = []
    for count in [*range(1, 17), 64]:
        cgroup.limit_tasks(count)
        outcomes.append(succeeds_or_says_why(
            box, f"rankrun --nproc-per-node 2 {KINDS_OF_RUN[kind]}", under=cgroup.enter))
    assert not outcomes[0] and outcomes[-1]


@pytest.mark.parametrize("kind", KINDS_OF_RUN)
def test_a_start_with_any_number_of_descriptors(box, kind):
    box.write("empty.py", "")
    flags = f"--nproc-per-node 2 {KINDS_OF_RUN[kind]}"
    for count in range(6, 32):
        # rankrun waits for descriptors as long as it waits for nodes.
        launcher = box.start(f"prlimit --nofile={count} rankrun --join-timeout 0.2 {flags}")
        launcher.says("ulimit -Hn")
        assert 0 <= launcher.wait() < 128
    outcomes = [succeeds_or_says_why(box, f"prlimit --nofile={count} rankrun {flags}")
                for count in range(32, 64)]
    assert outcomes[-1]
