"""rankrun --submit, and the ids and file names of the jobs that it makes."""

import json
import re

import pytest

from harness.waiting import wait_until
from harness.workers import order_all, values

ARRAY = """\
launch:
  command: [puppet.py, "say:seed ${SLURM_ARRAY_TASK_ID}"]
  label: true
  log_dir: logs/%x-%A_%a
  report: reports/%j/%N.json
  sbatch:
    job_name: sweep
    nodes: 2
    gpus-per-node: 1
    array: [3, 7]
"""


def wait_for_workers(box, count):
    """No command of the test runs meanwhile, so box.workers would not wait."""
    wait_until(lambda: len(box.workers()) >= count, f"{count} workers")
    return box.workers()


def test_an_array_is_submitted_watched_and_read_by_the_ids_of_squeue(box, slurm):
    box.write("job.yaml", ARRAY)
    array = re.fullmatch(r"(\d+)\n", slurm.run("rankrun --submit --config job.yaml").out)[1]
    workers = wait_for_workers(box, 4)
    for index in "37":
        own = [worker for worker in workers if worker["SLURM_ARRAY_TASK_ID"] == index]
        job, node = own[1]["SLURM_JOB_ID"], own[1]["SLURMD_NODENAME"]
        status = json.loads(slurm.run(f"rankctl status --json --job {array}_{index}").out)
        assert status["run_id"] == f"{job}.0"
        follower = slurm.start(f"rankctl logs --rank 1 --follow --job {array}_{index} logs")
        follower.prints(f"^seed {index}$")
        order_all(own, "say:done")
        order_all(own, "exit:0")
        assert follower.exits(0).out == f"seed {index}\ndone\n"
        assert box.json(box.wait_for_file(f"reports/{job}/{node}.json"))["exit_code"] == 0
        assert len(list(box.dir.glob(f"logs/sweep-{array}_{index}/*/events.jsonl"))) == 2
        wait_until(lambda: f"1: seed {index}\n" in (box / f"slurm-{array}_{index}.out").read_text(),
                   "the labelled line")
    slurm.run(f"rankctl status --job {array}_5", code=1).says(f"no running step of job {array}_5")


def test_the_components_of_a_heterogeneous_job_are_found(box, slurm):
    slurm.start_batch("-N1 -w node2 : -N1 -w node1", "".join(
        f"srun --overlap --het-group={groups} rankrun puppet.py &\n"
        for groups in ("0", "1", "0,1")) + "wait")
    leader = box.workers(4)[0]["SLURM_JOB_ID_HET_GROUP_0"]

    def nodes_of(name):
        runs = json.loads(slurm.run(f"rankctl list --json --job {name}").out)
        return sorted([member["node"] for member in json.loads(slurm.run(
            f"rankctl status --json --job {name} --run {run['run_id']}").out)["members"]]
            for run in runs)

    assert nodes_of(f"{leader}+1") == [["node1"], ["node1", "node2"]]
    assert nodes_of(f"{leader}+0") == [["node1", "node2"], ["node2"]]
    assert len(nodes_of(leader)) == 3


def test_values_reach_slurm_and_the_script_as_text(box, slurm):
    text = r"""a  'b' "c" \ #d $(touch ran) `touch ran`; $HOME hetjob"""
    box.write("job.yaml", json.dumps({"launch": {
        "nnodes": 2, "spares": 1, "requeue": True,
        "sbatch": {"comment": text, "job-name": "yes", "exclusive": False, "time": "5:00"}}}))
    job = slurm.run(["rankrun", "--submit", "--config", "job.yaml", "puppet.py",
                     f"say:{text}\n#SBATCH --nodes=1"]).out.strip()
    workers = wait_for_workers(box, 2)
    assert workers[0].args == [f"say:{text}\n#SBATCH --nodes=1"]
    assert values(workers, "SLURM_JOB_NUM_NODES") == ["3", "3"]
    shown = slurm.run(f"scontrol show job {job}").out
    assert f"Comment={text}" in shown and "JobName=yes" in shown and "TimeLimit=00:05:00" in shown
    script = slurm.run(f"scontrol write batch_script {job} -").out
    assert "#SBATCH --no-kill\n" in script and "#SBATCH --open-mode=append\n" in script
    assert not (box / "ran").exists()


@pytest.mark.parametrize("keys, complaint", [
    ("{nodez: 2}", "nodez"), ("{partition: none}", "partition"), ("{time: soon}", "time")])
def test_what_sbatch_refuses_is_no_job(box, slurm, keys, complaint):
    box.write("job.yaml", f"launch: {{command: record.py, sbatch: {keys}}}")
    answer = slurm.run("rankrun --submit --config job.yaml", code=2)
    answer.says(f"sbatch: .*{complaint}", "sbatch has refused")
    assert answer.out == slurm.run("squeue --noheader").out == ""


def test_the_summary_covers_both_lives_of_a_requeued_job(box, slurm):
    job = slurm.run("rankrun --submit --nnodes 2 --requeue --log-dir logs puppet.py progress:5",
                    env={"SBATCH_GPUS_PER_NODE": "1"}).out.strip()
    wait_for_workers(box, 2)
    box.forget_workers()
    admin = slurm.cluster.login.admin
    admin(f"scontrol requeue {job}")
    wait_until(lambda: "JobState=PENDING" in admin(f"scontrol show job {job}"), "the requeue")
    admin(f"scontrol update job {job} StartTime=now+2")
    order_all(wait_for_workers(box, 2), "exit:0")
    wait_until(lambda: not admin("squeue --noheader"), "the job's end")
    slurm.run("rankctl summary logs").prints(
        rf"^job {job} \(puppet.py\): 2 attempts in 2 launches, exit 0$", "GPU-HOURS",
        r"^between launches +\d\S*s +- ", "SIGTERM")
