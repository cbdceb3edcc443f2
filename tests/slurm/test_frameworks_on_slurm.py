"""Each framework on two nodes, and again after a spare has replaced one of them."""

from harness.frameworks import FRAMEWORK_TIMEOUT_SECS, assert_one_world, column, outcomes
from harness.jobs import NOTICE_SECS
from harness.waiting import wait_until

HOSTS_BEFORE, HOSTS_AFTER = ["node1", "node2"], ["node1", "node3"]


def run_with_a_spare(slurm, command, workers=2):
    """The GPUs only set the number of workers. The script kills node2's launcher once."""
    job = slurm.start_batch(
        f"-N3 --gpus-per-node={workers}", f"#SBATCH --no-kill\nrankrun --spares 1 {command}",
        env={"LOSE_NODE": "1"}).exits(0, FRAMEWORK_TIMEOUT_SECS)
    assert "process group" not in "".join(job.messages)


def attempts(box, name, workers=2):
    records = outcomes(box, name)
    assert column(records, "host") == [
        host for host in HOSTS_BEFORE + HOSTS_AFTER for _ in range(workers)]
    return records[:2 * workers], records[2 * workers:]


def test_lightning_and_fabric(box, slurm, torch_frameworks):
    run_with_a_spare(slurm, "lightning_fit.py choices fit alone fabric lose")
    for records in *attempts(box, "trainer"), *attempts(box, "fabric"):
        assert_one_world(records, 4, samples=48)
    assert {(each["nodes"], each["devices"]) for each in outcomes(box, "trainer")} == {(2, 2)}
    assert column(outcomes(box, "alone"), "world") == [1, 1]

    whole_run, alone = ["DDPStrategy", 2, 2], ["SingleDeviceStrategy", 1, 1]
    expected = {
        "old name": whole_run, "every default": whole_run, "devices": whole_run,
        "defaults and a strategy": whole_run,
        "strategy": whole_run, "nodes": whole_run, "one node": alone, "variable": alone,
        "wrong": ["DDPStrategy", 5, 3], "spawn": ["DDPStrategy", 1, 1]}
    for record in outcomes(box, "choices"):
        assert {name: record[name] for name in expected} == expected


def test_lightning_on_nodes_of_different_sizes(box, slurm, torch_frameworks):
    slurm.run("srun -N2 -n3 rankrun lightning_fit.py fit fabric", timeout=FRAMEWORK_TIMEOUT_SECS)
    for name in "trainer", "fabric":
        assert_one_world(outcomes(box, name), 3, samples=48)


def run_requeued(box, slurm, command, ready):
    """Runs a job that is near its time limit once both ranks have recorded ready."""
    admin = slurm.cluster.login.admin
    box.write("job.sh", f"#!/bin/bash\nsrun rankrun --requeue {command}\n")
    job = slurm.run("sbatch --parsable -N2 --time=20 --open-mode=append -o job.out job.sh").out

    def wait_for_state(state):
        def has_state():
            found = admin(f"scontrol show job {job}")
            assert "JobState=FAILED" not in found, (box / "job.out").read_text()
            return f"JobState={state}" in found

        wait_until(has_state, f"the job to be {state}", FRAMEWORK_TIMEOUT_SECS)

    wait_until(lambda: len(outcomes(box, ready)) == 2, "training", FRAMEWORK_TIMEOUT_SECS)
    admin(f"scontrol update job {job.strip()} EndTime=now+{2 * NOTICE_SECS}")
    wait_for_state("PENDING")
    admin(f"scontrol update job {job.strip()} TimeLimit=20 StartTime=now+2")
    wait_for_state("COMPLETED")
    assert "no worker handles" not in (box / "job.out").read_text()


def test_lightning_saves_at_the_signal_and_resumes(box, slurm, torch_frameworks):
    run_requeued(box, slurm, f"--checkpoint-signal USR1@{2 * NOTICE_SECS} lightning_fit.py long",
                 ready="start")
    starts, saves = outcomes(box, "start"), outcomes(box, "saved")
    step, weights = saves[0]["step"], saves[0]["weights"]
    assert step > 0
    assert column(starts, "step") == [0, step] * 2
    assert column(starts, "weights")[1::2] == [weights] * 2
    assert column(saves, "step") == [step, step + 3] * 2
    assert not list(box.dir.glob("hpc_ckpt_*"))
    # Only the requeued job gets past fit, and it must not test the weights saved at the signal.
    tested = outcomes(box, "tested")
    assert column(tested, "tested") == column(tested, "trained") == [saves[1]["weights"]] * 2


def test_transformers_resumes_from_its_checkpoint(box, slurm, torch_frameworks):
    run_with_a_spare(slurm, "transformers_train.py", workers=1)
    before, after = attempts(box, "start", workers=1)
    assert column(before + after, "step") == [0, 0, 4, 4]
    assert column(after, "weights") == column(outcomes(box, "saved")[:2], "weights")
    assert_one_world(outcomes(box, "trainer"), 2)
    assert column(outcomes(box, "trainer"), "step") == [8, 8]


def test_transformers_saves_just_in_time(box, slurm, torch_frameworks):
    run_requeued(box, slurm, f"--checkpoint-signal TERM@{2 * NOTICE_SECS} transformers_train.py "
                 "'dict(enable_jit_checkpoint=True, save_steps=100)'", ready="waiting")
    starts = outcomes(box, "start")
    assert column(starts, "step") == [0, 3] * 2
    assert column(starts, "weights")[1::2] == column(outcomes(box, "waiting"), "weights")
    assert column(outcomes(box, "trainer"), "step")[1::2] == [8, 8]


def test_accelerate_takes_its_config_but_the_steps_size(box, slurm, torch_frameworks):
    box.write("accelerate.yaml", "distributed_type: MULTI_GPU\nmixed_precision: bf16\n"
              "num_machines: 5\nnum_processes: 40\nmachine_rank: 3\nmain_process_ip: elsewhere\n")
    run_with_a_spare(slurm, "--config accelerate.yaml accelerate_loop.py", workers=1)
    for records in attempts(box, "accelerate", workers=1):
        assert_one_world(records, 2, samples=48)
        assert column(records, "precision") == ["bf16"] * 2


def test_jax(box, slurm, jax):
    run_with_a_spare(slurm, "--shutdown-timeout 2 jax_world.py")
    for records in attempts(box, "jax"):
        assert_one_world(records, 4)
        assert column(records, "weights") == [5 * 2.5] * 4
        assert column(records, "devices") == [4] * 4
        assert column(records, "visible") == ["0", "1"] * 2
        assert len(set(column(records, "coordinator"))) == 1


def test_hydra_has_one_folder_in_each_attempt(box, slurm, torch_frameworks):
    run_with_a_spare(slurm, "hydra_app.py")
    before, after = (set(column(records, "folder")) for records in attempts(box, "hydra"))
    assert len(before) == len(after) == 1
    made = {str(path.relative_to(box.dir)) for path in box.dir.glob("outputs/*/*")}
    assert made == before | after
