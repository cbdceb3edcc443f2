"""A batch script's rankrun, calling srun for a run that can lose a node."""

import re

import pytest

from harness.waiting import wait_until
from harness.workers import order_all

NO_KILL = "#SBATCH --no-kill\n"
IMPATIENT = "--node-timeout 2 --shutdown-timeout 1"
PUPPET = "rankrun --spares 1 puppet.py count:USR1:USR2:TERM"


def next_attempt(box, count):
    def started():
        workers = [worker for worker in box.workers()
                   if worker["TORCHELASTIC_RESTART_COUNT"] != "0"]
        return workers if len(workers) == count else None

    return wait_until(started, f"{count} new workers")


def output_of(box):
    return "".join(path.read_text() for path in box.dir.glob("batch1.*.out"))


@pytest.mark.parametrize("flags, before, hosts, code", [
    ("--spares 1", 3, ["node1", "node4", "node3"], 0),
    ("--nnodes 2:4", 4, ["node1", "node3", "node4"], 42),
], ids=["spare", "shrink"])
def test_the_script_gets_the_verdict_after_a_crash(box, make_slurm, flags, before, hosts, code):
    slurm = make_slurm()
    slurm.start_batch("-N4", f"{NO_KILL}rankrun {flags} {IMPATIENT} puppet.py; echo status $?")
    box.workers(before)
    slurm.cluster.crash("node2")
    workers = next_attempt(box, 3)
    assert sorted(worker.host for worker in workers) == sorted(hosts)
    order_all(workers, f"exit:{code}")
    # Slurm itself would take 20 s or more to give the node up.
    assert wait_until(lambda: output_of(box), "the script to go on", 15) == f"status {code}\n"


def test_the_script_goes_on_when_too_few_nodes_are_left(box, make_slurm):
    slurm = make_slurm()
    slurm.start_batch("-N4", f"{NO_KILL}rankrun --nnodes 4:5 --join-timeout 5 {IMPATIENT} "
                             "puppet.py; echo status $?")
    box.workers(4)
    slurm.cluster.crash("node2")
    errors, = box.dir.glob("batch1.*.err")
    wait_until(lambda: "srun still waits" in errors.read_text(), "rankrun to end srun")
    assert wait_until(lambda: output_of(box), "the script to go on") == "status 125\n"


def test_rankctl_stops_a_job_whose_first_launcher_is_gone(box, slurm):
    job = slurm.start_batch("-N3", f"{NO_KILL}rankrun --spares 1 puppet.py exit_on:TERM")
    number = box.workers(2)[0]["SLURM_JOB_ID"]
    slurm.cluster.host("node1").admin("pkill -KILL --newest -x rankrun")
    next_attempt(box, 2)
    slurm.run(f"rankctl stop --job {number}")
    job.exits(0)


def test_a_killed_spare_does_not_fail_the_job(box, slurm):
    """srun returns 137 here, and would end the step under the variable."""
    job = slurm.start_batch("-N3", f"{NO_KILL}SLURM_KILL_BAD_EXIT=1 {PUPPET}")
    workers = box.workers(2)
    spare = slurm.cluster.host("node3")
    spare.admin(f"kill -KILL {wait_until(lambda: launcher_on(spare), 'the spare')}")
    errors = box / f"batch1.{workers[0]['SLURM_JOB_ID']}.err"
    wait_until(lambda: "Killed" in errors.read_text(), "srun to see it")
    order_all(workers, "exit:0")
    job.exits(0)


def launcher_on(host):
    return host.admin("pgrep -x rankrun || true").strip()


def test_a_verdict_without_the_token_is_ignored(box, slurm):
    job = slurm.start_batch("-N3", PUPPET)
    workers = box.workers(2)
    spare = slurm.cluster.host("node3")
    launcher = wait_until(lambda: launcher_on(spare), "the spare")
    port = re.search(r"_PARENT_PORT=(\d+)", spare.admin(f"cat /proc/{launcher}/environ"))[1]
    outsider = box.run(
        "rankrun --nnodes 1:2 --rdzv-backend c10d --rdzv-conf last_call_timeout=0 --no-python true",
        env={"SLURM_RANKRUN_PARENT_PORT": port, "SLURM_RANKRUN_PARENT_TOKEN": "0" * 64},
        on=slurm.cluster.host("node1"))
    outsider.says("cannot tell the verdict.*token is wrong")
    order_all(workers, "exit:42")
    job.exits(42)


@pytest.mark.parametrize("header, env, warns", [
    ("", {}, True),
    ("#SBATCH --no-kill=off\ntrue\n#SBATCH -k\n", {}, True),
    ("# Why not?\n\n#SBATCH --time=5 -k # so\n", {}, False),
    (" \t\n  # indented\n#SBATCH -k\n", {}, False),
    ("#SBATCH --no-kill=OFF\n", {}, True),
    ("", {"SBATCH_NO_KILL": "set"}, False),
    (NO_KILL, {"SBATCH_NO_KILL": "off"}, True),
], ids=["none", "off", "directive", "after blanks", "capitals", "variable", "variable off"])
def test_a_job_without_no_kill_is_warned(slurm, header, env, warns):
    job = slurm.batch("-N2", f"{header}rankrun --spares 1 record.py", env=env)
    assert job.err.count("#SBATCH --no-kill") == warns


def test_an_salloc_shell_gets_the_verdict_and_no_warning(slurm):
    job = slurm.run("salloc -N3 rankrun --spares 1 puppet.py exit:42", code=42)
    assert "warning" not in job.err


def test_a_step_that_never_launches_is_no_success(box, slurm):
    box.write("fake/srun", "#!/bin/sh\nexit 0\n")
    slurm.batch("-N2", "PATH=$PWD/fake:$PATH rankrun --spares 1 record.py", code=125)


def test_a_missing_srun_is_named(slurm, prefix):
    job = slurm.batch("-N2", f"PATH=/none {prefix}/bin/rankrun --spares 1 record.py", code=127)
    job.says("cannot run srun.*No such file")


@pytest.mark.parametrize("scope", ["", "--batch", "--full"])
def test_a_signal_from_scancel_arrives_once(box, slurm, scope):
    job = slurm.start_batch("-N3", f"exec {PUPPET}")
    workers = box.workers(2)
    for sent in ["USR1"], ["USR1", "USR2"]:
        slurm.run(f"scancel {scope} --signal={sent[-1]} {workers[0]['SLURM_JOB_ID']}")
        for worker in workers:
            worker.wait_for_signals(*sent)
    order_all(workers, "exit:0")
    job.exits(0)
    assert [worker.signals for worker in workers] == [["USR1", "USR2"]] * 2


def test_scancel_gives_one_term_and_time_to_save(box, slurm):
    slurm.start_batch("-N3", f"trap : TERM; {PUPPET}; echo status $?")
    workers = box.workers(2)
    slurm.run(f"scancel {workers[0]['SLURM_JOB_ID']}")
    for worker in workers:
        worker.wait_for_signals("TERM")
    order_all(workers, "exit:0")
    assert wait_until(lambda: output_of(box), "the script to go on") == "status 0\n"
    box.assert_no_process_left()
    assert [worker.signals for worker in workers] == [["TERM"]] * 2


def test_a_spare_does_not_ask_for_a_second_requeue(box, slurm):
    slurm.start_batch("-N3 --time=10", "rankrun --spares 1 --requeue --checkpoint-signal USR1@20 "
                                       "puppet.py exit_on:USR1")
    job_id = box.workers(2)[0]["SLURM_JOB_ID"]
    admin = slurm.cluster.login.admin
    admin(f"scontrol update job {job_id} EndTime=now+20")
    wait_until(lambda: "PENDING" in admin(f"squeue -h -j {job_id} -o %T"), "the requeue")
    assert (box / f"batch1.{job_id}.err").read_text().count("rankrun: requeueing") == 1


def test_killing_the_scripts_launcher_ends_its_step(box, slurm):
    slurm.start_batch("-N3", f"{NO_KILL}{PUPPET} & echo $! >pid; sleep 600")
    workers = box.workers(2)
    slurm.cluster.host("node1").admin(f"kill -KILL {(box / 'pid').read_text()}")
    wait_until(lambda: not any(launcher_on(slurm.cluster.host(worker.host)) for worker in workers),
               "the step to end")
