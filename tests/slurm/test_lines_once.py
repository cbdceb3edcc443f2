"""Each line about the whole run appears once on each output that the run has."""

import re

import pytest

from harness.times import TIME
from harness.workers import order_all

WARNS = {"TORCHELASTIC_HEALTH_CHECK_PORT": "1"}
VERDICT = r"rank 2 \(node\d, local rank \d\) failed first: exit 1"


def count(pattern, text):
    return len(re.findall(pattern, text, re.MULTILINE))


@pytest.mark.parametrize("flags, body", [
    ("-N3", "srun rankrun"),
    ("-N3", "rankrun"),
    ("-N2 --ntasks-per-node=2", "srun --label --kill-on-bad-exit rankrun"),
    ("-N4", "srun --unbuffered rankrun --spares 1"),
])
def test_a_step_prints_each_line_once_and_with_its_time(slurm, flags, body):
    job = slurm.batch(flags, f"{body} --max-restarts 1 attempts.py 2:raise 2:raise",
                      code=1, env=WARNS)
    text = job.out + job.err
    assert count(VERDICT + TIME, text) == 2
    for line in ("restart 1 of 1" + TIME, r"stopped \d other ranks" + TIME, "ranks on . nodes",
                 r"2 attempts in \S+ start-up \S+ training \S+ stalls 0s, .*" + TIME,
                 "warning: TORCHELASTIC_HEALTH_CHECK_PORT"):
        assert count(line, text) == 1, line


def test_a_warning_that_only_some_nodes_have_is_printed_too(box, slurm):
    box.write("w.sh", "#!/bin/sh\n"
              '[ $SLURM_NODEID = 0 ] || export TORCHELASTIC_HEALTH_CHECK_PORT=1\n'
              "exec rankrun record.py\n")
    assert count("warning: TORCHELASTIC_HEALTH", slurm.run("srun -N3 ./w.sh").err) == 1


@pytest.mark.parametrize("start, wrapper", [
    ("srun --error=log.%N", "exec {}"),
    ("srun", "exec {} 2>log.$SLURMD_NODENAME"),
    ("srun", "set -o pipefail; {} 2>&1 | cat >log.$SLURMD_NODENAME"),
    ("srun", "exec 2> >(cat >log.$SLURMD_NODENAME); {}; code=$?; exec 2>&-; wait $!; exit $code"),
])
def test_launchers_that_write_to_different_places_each_give_the_verdict(box, slurm, start, wrapper):
    box.write("w.sh", "#!/bin/bash\n" + wrapper.format("rankrun attempts.py 2:raise"))
    slurm.run(f"{start} -N3 ./w.sh", code=1, env=WARNS)
    logs = [path.read_text() for path in box.dir.glob("log.*")]
    assert [count(VERDICT, log) for log in logs] == [1, 1, 1]
    assert [count("warning: TORCHELASTIC_HEALTH", log) for log in logs] == [1, 1, 1]


def test_the_loss_of_the_launcher_that_prints_is_told_once(box, slurm):
    step = slurm.start("srun -N4 --nodelist=node[1-4] rankrun puppet.py")
    task = box.workers(4)[0]["SLURM_TASK_PID"]
    slurm.cluster.host("node1").admin(f"kill -KILL {task}")
    step.wait()
    assert count("lost the coordinator on node1", step.err) == 1


def test_a_hangs_stacks_come_before_the_grace_period(box, slurm):
    step = slurm.start("srun -N2 rankrun --hang-timeout 1 --shutdown-timeout 10m "
                       "puppet.py count:TERM progress")
    workers = box.workers(2)
    step.says(r"\(--hang-timeout\).*" + TIME, r"main, \S*puppet.py",
              r"waiting for the workers on node\[\d[-,]\d\], for up to 10m")
    order_all(workers, "exit:0")
    step.exits(124)
    assert count(r"\(--hang-timeout\)", step.err) == count("waiting for the workers", step.err) == 1
