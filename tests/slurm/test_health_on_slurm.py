"""Bad nodes under Slurm: spares, requeues onto other nodes, and --check."""

import re

import pytest

from harness.health import CHECK, bad_nodes, write_check
from harness.jobs import Job
from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.waiting import wait_until

REQUEUE = f"rankrun --requeue --health enforce {CHECK} --report r.json"
NODES = "node1", "node2", "node3", "node4"


@pytest.fixture(autouse=True)
def check_script(box):
    write_check(box)


class Batch:
    """A batch job that may never start a worker."""

    def __init__(self, box, slurm, header, body):
        self._box, self.admin = box, slurm.cluster.login.admin
        box.write("job.sh", f"#!/bin/bash\n{body}\n")
        sbatch = slurm.run(f"sbatch --parsable --open-mode=append -o out.%A {header} job.sh")
        self.id = sbatch.out.strip()

    @property
    def out(self):
        return (self._box / f"out.{self.id}").read_text()

    def field(self, name):
        return re.search(rf"\b{name}=(\S+)", self.admin(f"scontrol show job {self.id}"))[1]

    def reaches(self, state, restarts):
        __tracebackhide__ = True
        wait_until(lambda: self.field("JobState") == state and
                   int(self.field("Restarts")) == restarts,
                   f"the job to be {state} after {restarts} requeues")

    def start_again(self):
        self.admin(f"scontrol update job {self.id} StartTime=now+2")


def run_until_excluded(box, slurm, run_one_job, excluded_at_first="(null)"):
    """Calls run_one_job, which returns a requeued job, until that job's ExcNodeList has changed.

    Slurm takes an exclusion only after the requeue, with which it also kills the job. Now and
    then the kill comes first, and rankrun cannot prevent that. So we allow three jobs.
    """
    __tracebackhide__ = True
    for _ in range(3):
        job = run_one_job()
        if job.field("ExcNodeList") != excluded_at_first:
            return job
        slurm.cluster.login.admin(f"scancel {job.id}")
        box.forget_workers()
    pytest.fail("three jobs were requeued without an exclusion")


def requeued_batch(box, slurm, header, body):
    job = Batch(box, slurm, header, body)
    job.reaches("PENDING", 1)
    return job


def test_a_spare_replaces_a_bad_node_before_the_start(box, slurm):
    box.write("bad-node1", "bad")
    slurm.batch("-w node[1-3] --ntasks-per-node=2 --no-kill",
                f"rankrun --spares 1 {CHECK} --report r.json record.py")
    assert [worker.host for worker in box.workers()] == ["node2"] * 2 + ["node3"] * 2
    assert box.json("r.json")["restarts"] == 0
    assert sorted((box / "checked").read_text().split()) == ["node1", "node2", "node3"]


@pytest.mark.parametrize("body", [
    f"srun {REQUEUE} record.py",
    f"{REQUEUE} record.py",
    f"srun --kill-on-bad-exit {REQUEUE} record.py",
    f"srun sh -c '\"$@\"; exit' sh {REQUEUE} record.py",
    f"srun rankrun --check --requeue {CHECK} && srun rankrun record.py",
], ids=["srun", "no srun", "kill on bad exit", "under a shell", "check"])
def test_without_a_spare_the_job_comes_back_on_other_nodes(box, slurm, body):
    box.write("bad-node2", "bad")
    job = run_until_excluded(
        box, slurm, lambda: requeued_batch(box, slurm, "-N2 --exclude=node3", body),
        excluded_at_first="node3")
    assert job.field("ExcNodeList") == "node[2-3]"
    assert not box.workers()
    job.start_again()
    job.reaches("COMPLETED", 1)
    assert [worker.host for worker in box.workers()] == ["node1", "node4"]
    assert job.out.count("trying to move job") == 1
    assert "drain" not in job.admin("sinfo --noheader --format=%T")


def test_the_report_says_that_a_node_is_excluded(box, slurm):
    box.write("bad-node1", "bad")
    job = run_until_excluded(box, slurm, lambda: requeued_batch(
        box, slurm, "-N2 --array=0", f"srun {REQUEUE} record.py"))
    assert job.field("ExcNodeList") == "node1"
    assert bad_nodes(box.json("r.json")) == [("node1", "health_check", "excluded")]


@pytest.mark.parametrize("lost", [0, 1], ids=["the coordinator", "another"])
def test_a_lost_node_is_excluded(box, slurm, lost):
    def lose_a_node():
        job = Job(box, slurm, "srun -N2 -n2 -r1 rankrun --requeue puppet.py", "-N3", workers=2)
        worker = job.workers[lost]
        slurm.cluster.host(worker.host).admin(
            f"kill -KILL $(ps -o ppid= $(ps -o ppid= {worker.pid}))")
        job.assert_final_state("PENDING", output_is_whole=False)
        return job

    job = run_until_excluded(box, slurm, lose_a_node)
    assert job.field("ExcNodeList") == job.workers[lost].host


@pytest.mark.parametrize("flags, crashed", [
    ("--node-timeout 30", ["node2"]),
    ("--spares 1 --node-timeout 4 --join-timeout 26", ["node2", "node3"])],
    ids=["fixed", "no quorum"])
def test_a_job_is_requeued_even_if_slurm_sees_a_crash_first(box, make_slurm, flags, crashed):
    slurm = make_slurm(nodes=5, extra_conf="SlurmdTimeout=10\n")
    job = Batch(box, slurm, "-N3 --no-kill", f"rankrun --requeue {flags} puppet.py")
    wait_until(lambda: len(box.workers()) >= 2, "the workers")
    for name in crashed:
        slurm.cluster.crash(name)
    wait_until(lambda: job.field("Restarts") == "1", "the requeue", 120)
    assert job.out.index("Node failure") < job.out.index("trying to move job")


def test_a_drained_node_is_no_replacement(box, slurm):
    box.write("bad-node1", "bad")
    slurm.cluster.login.admin("scontrol update nodename=node4 state=drain reason=test")
    try:
        job = Batch(box, slurm, "-N3", f"srun {REQUEUE} record.py")
        job.reaches("FAILED", 0)
    finally:
        slurm.cluster.login.admin("scontrol update nodename=node4 state=resume")
    assert "could not start again" in job.out


def test_a_failure_requeues_only_on_bad_hardware(box, slurm):
    def fail_rank_1(rank_on_bad_node, final_state):
        job = Job(box, slurm, f"srun rankrun --requeue {CHECK} puppet.py", "-N2", workers=2)
        fault = f"bad-{job.workers[rank_on_bad_node].host}"
        box.write(fault, "bad")
        job.workers[1].order("exit:3")
        job.assert_final_state(final_state, output_is_whole=False)
        box.forget_workers()
        (box / fault).unlink()
        return job

    fail_rank_1(0, "FAILED")
    job = run_until_excluded(box, slurm, lambda: fail_rank_1(1, "PENDING"))
    assert job.field("ExcNodeList") == job.workers[1].host


@pytest.mark.parametrize("header, bad, reason", [
    ("-N1 --exclude=node[2-4]", ["node1"], "could not start again"),
    ("-N3", ["node1", "node2"], "could not start again"),
    ("-N1 -w node2", ["node2"], "asks for node2 by --nodelist"),
    ("-N2", ["node1", "node2"], "all its nodes have a fault"),
    ("-N1 --no-requeue", ["node1"], "sbatch --requeue"),
    ("-N1 --comment=rankrun-requeues-for-bad-nodes:5", ["node1"], "5 times, which is the limit")])
def test_a_requeue_that_cannot_help_is_not_made(box, slurm, header, bad, reason):
    for name in bad:
        box.write(f"bad-{name}", "bad")
    job = Batch(box, slurm, header, f"srun {REQUEUE} record.py")
    job.reaches("FAILED", 0)
    assert job.field("ExitCode") == "125:0"
    assert re.search(f"cannot move job {job.id}: .*{reason}", job.out)


@pytest.mark.parametrize("header, comment", [
    ("--comment=rankrun-requeues-for-bad-nodes:4", "rankrun-requeues-for-bad-nodes:5"),
    ("--comment=project-7", "project-7")])
def test_requeues_are_counted_without_touching_a_users_comment(box, slurm, header, comment):
    box.write("bad-node1", "bad")
    job = run_until_excluded(box, slurm, lambda: requeued_batch(
        box, slurm, f"-N1 {header}", f"{REQUEUE} record.py"))
    assert (job.field("Comment"), job.field("ExcNodeList")) == (comment, "node1")


def rows_of(check):
    """Each node's RESULT and NOTES."""
    rows = [re.split(" {2,}", line) for line in check.out.splitlines()[1:]]
    return {row[0]: (row[1], row[-1]) for row in rows}


def run_check(box, slurm, bad, flags=""):
    """Returns the notes of the bad nodes, and the heading of the table."""
    __tracebackhide__ = True
    check = slurm.run(f"srun -N4 rankrun --check --report r.json {flags}", code=125 if bad else 0,
                      timeout=TORCH_TIMEOUT_SECS)
    rows = rows_of(check)
    assert {name: result for name, (result, _) in rows.items()} == {
        name: "BAD" if name in bad else "ok" for name in NODES}
    assert sorted(entry["node"] for entry in box.json("r.json")["bad_nodes"]) == bad
    return " ".join(rows[name][1] for name in bad), check.out.splitlines()[0]


@pytest.fixture
def change_network(slurm):
    """Runs nft or tc on a node of the shared cluster, and undoes that afterwards."""
    changed = set()

    def change(name, script):
        changed.add(name)
        slurm.cluster.host(name).admin(script)

    yield change
    for name in changed:
        slurm.cluster.host(name).admin("nft flush ruleset; tc qdisc delete dev eth0 root || true")


def drop(rule):
    return ("nft add table ip test;"
            "nft add chain ip test in '{ type filter hook input priority 0; }';"
            f"nft add rule ip test in '{rule} drop'")


@pytest.fixture
def without_torch(box):
    box.env["PYTHON_EXEC"] = "/missing/python"


def test_check_passes_healthy_nodes_and_runs_the_health_checks(box, slurm, without_torch):
    assert "GB/s (tcp)" in run_check(box, slurm, [], CHECK)[1]
    box.write("bad-node3", "fan 2 is stuck")
    assert run_check(box, slurm, ["node3"], CHECK)[0] == "fan 2 is stuck"
    assert box.json("r.json")["cause"]["kind"] == "unhealthy"


@pytest.mark.parametrize("rule, flags, notes", [
    ("ip saddr { 10.77.0.2, 10.77.0.4 }", "", "TCP connections with node[2,4] fail"),
    ("ip saddr { 10.77.0.1, 10.77.0.2 }", "--join-timeout 10", "cannot reach node1"),
    ("ip saddr { 10.77.0.2, 10.77.0.4 } ip length > 1000", "", "a transfer with node[2,4] fails")])
def test_check_names_a_node_that_drops_some_peers_packets(
        box, slurm, change_network, without_torch, rule, flags, notes):
    change_network("node3", drop(rule))
    assert notes in run_check(box, slurm, ["node3"], flags)[0]


@pytest.mark.parametrize("fixture, method", [("without_torch", "tcp"), ("new_torch", "gloo")])
def test_check_names_a_node_with_a_slow_link(box, slurm, change_network, request, fixture, method):
    request.getfixturevalue(fixture)
    change_network("node2", "tc qdisc add dev eth0 root tbf rate 40mbit burst 32k latency 50ms")
    notes, heading = run_check(box, slurm, ["node2"])
    assert "its link is slow" in notes and f"({method})" in heading
