"""--preload under Slurm, which signals every process of a step."""

from harness.attempts import next_attempt
from harness.preload import assert_no_warning, importers, preload, was_forked
from harness.workers import order_all

NODES = ["node1", "node2"]


def test_scancel_reaches_forked_workers_once_and_a_restart_is_warm(box, slurm):
    job = slurm.start_batch("-N2 --gpus-per-node=2", "srun rankrun --max-restarts 1 "
                            f"{preload(box)} puppet.py count:USR1:USR2")
    first = next_attempt(box, NODES, each=2)
    job_id = first[0]["SLURM_JOB_ID"]
    for names in ["USR1"], ["USR1", "USR2"]:
        slurm.run(f"scancel --signal={names[-1]} {job_id}")
        for worker in first:
            worker.wait_for_signals(*names)
    first[3].order("exit:1")
    second = next_attempt(box, NODES, first, each=2)
    assert all(map(was_forked, first + second)) and len(importers(box)) == 2
    assert_no_warning(job)
    slurm.run(f"scancel {job_id}")
    box.assert_no_process_left()


def test_the_plugin_forks_workers_and_a_restart_is_warm(box, spank):
    step = spank.start(f"srun -N2 --gpus-per-node=2 --rankrun='--max-restarts 1 {preload(box)}' "
                       "python3 -u puppet.py")
    first = next_attempt(box, NODES, each=2)
    first[3].order("fail:boom")
    second = next_attempt(box, NODES, first, each=2)
    assert all(map(was_forked, first + second)) and len(importers(box)) == 2
    order_all(second, "exit:0")
    assert "--preload" not in step.exits(0).err
    step.says(r"puppet\.py:\d+: ValueError: boom")
    box.assert_no_process_left()
