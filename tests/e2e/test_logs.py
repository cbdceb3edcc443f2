"""--label, the patterns in file names, and rankctl logs."""

import pytest

from harness.nodes import all_exit, start_static, step_variables
from harness.workers import order_all


@pytest.mark.parametrize("flags, template, files", [
    ("", "", 0), ("--log-dir /dev/null", "", 0), ("--log-dir logs", "", 4),
    ("--tee 1 --log-dir logs --log-line-prefix-template '<${local_rank}>'", "<{}>", 4)])
def test_label_starts_each_line_with_the_global_rank(box, flags, template, files):
    _, second = all_exit(start_static(
        box, f"--nproc-per-node 2 --label {flags} --no-python sh -c 'printf \"a\\nb\"; echo c >&2'"
    ), 0)
    labels = [f"{2 + local}: {template.format(local)}" for local in range(2)]
    assert sorted(second.out.splitlines()) == [label + line for label in labels for line in "ab"]
    assert {label + "c" for label in labels} <= set(second.err.splitlines())
    assert len(list(box.dir.glob("logs/*/attempt_0/*/stdout.log"))) == files


def test_label_leaves_a_redirected_stream_in_its_file(box):
    launcher = box.run("rankrun --label --redirects 1 --log-dir logs attempts.py ok")
    assert launcher.out == "" and "0: err of rank 0" in launcher.err


def test_slurms_patterns_are_replaced_only_in_a_job(box):
    command = "rankrun --report '%x.%j.%A_%3a.%N.%%j.%q.json' record.py"
    box.run(command, env={**step_variables(0, 1, "localhost"), "SLURMD_NODENAME": "localhost",
                          "SLURM_JOB_NAME": "../a", "SLURM_ARRAY_JOB_ID": "4700",
                          "SLURM_ARRAY_TASK_ID": "7"})
    box.run(command)
    assert {path.name for path in box.dir.iterdir() if path.suffix == ".json"} == {
        ".._a.4711.4700_007.localhost.%j.%q.json", "%x.%j.%A_%3a.%N.%%j.%q.json"}


def test_a_rank_is_followed_from_node_to_node(box, job):
    job.command += " say:hello"
    job.start("--nnodes 2 --spares 1 --max-restarts 1 --label --log-dir logs",
              "node1", "node2", "node3")
    workers = job.runs_on("node1", "node2")
    job.launchers["node3"].says("stands by")
    follower = box.start("rankctl logs --rank 1 --follow logs")
    workers[1].order("say:on node2")
    follower.prints("on node2")
    workers[1].order("exit:3")
    workers = job.runs_on("node1", "node3", after=workers)
    order_all(workers, "say:at the end")
    job.finishes(workers, *job.launchers)
    assert follower.exits(0).out == "hello\non node2\nhello\nat the end\n"
    follower.says("rank 1 on node2, in attempt 0", "rank 1 on node3, in attempt 1")
    assert box.run("rankctl logs --rank 1 logs").out == follower.out
    assert box.run("rankctl logs --rank 1 --attempt 0 logs").out == "hello\non node2\n"


def test_an_unfinished_line_is_not_joined_to_the_next_stream(box):
    box.run("rankrun --label --log-dir logs --no-python sh -c 'printf a; echo b >&2'")
    assert box.run("rankctl logs --rank 0 logs").out == "a\nb\n"


def test_the_latest_run_is_shown_and_a_bad_choice_is_explained(box):
    box.run("rankrun --rdzv-id old --log-dir logs record.py")
    box.run("rankrun --rdzv-id new --nproc-per-node 2 --redirects 3 --log-dir logs attempts.py ok")
    answer = box.run("rankctl logs --rank 1 logs")
    assert answer.out == "out of rank 1 in attempt 0\nerr of rank 1 in attempt 0\n"
    answer.says("run new, the latest of 2")
    for flags, complaint in [
            ("--rank 2", "no rank 2; its last is 1"), ("--rank 2 --follow", "no rank 2"),
            ("--rank 0 --attempt 1", "no attempt 1"), ("--rank 0 --run old", "with --label or"),
            ("--rank 0 --job 9", "no events of job 9")]:
        box.run(f"rankctl logs {flags} logs", code=1).says(complaint)
    box.run("rankctl logs --rank 0 nowhere", code=1).says("nowhere: No such file")
