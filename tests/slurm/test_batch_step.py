"""The step into which a batch script's launcher moves, and wrappers that die of TERM."""

import pytest

from harness.waiting import wait_until
from harness.workers import assert_world, order_all, values

NO_GRACE = "no time to save.*`exec`"


def steps(slurm):
    return slurm.cluster.login.admin("squeue --steps --noheader --format=%j").split()


@pytest.mark.parametrize("header, flags", [
    ("-N1 --gpus-per-node=4", ""),
    ("-N1 --ntasks=4 --gpus-per-task=1 --cpus-per-task=2 --mem-per-cpu=100M", ""),
    ("-N1 --exclusive --gres=gpu:1", ""),
    ("-N2 --gpus=8", "--standalone"),
], ids=["per node", "per task", "exclusive", "standalone"])
def test_the_workers_have_all_that_the_script_has(box, make_slurm, header, flags):
    slurm = make_slurm(nodes=2)
    slurm.cluster.show_gpus_in_dev("node1")
    job = slurm.start_batch(header, f"python3 record.py; rankrun {flags} puppet.py")
    script, *workers = box.workers(5)
    assert "rankrun" in steps(slurm)
    assert_world(workers, 4)
    for name in script.env.keys() - {"_"}:
        assert values(workers, name) == [script[name]] * 4, name
    assert values(workers, "SLURM_STEP_ID") == [script.env.get("SLURM_STEP_ID")] * 4
    order_all(workers, "exit:0")
    assert len(job.exits(0).messages) == 1


def test_the_step_inherits_descriptors_limits_and_cpus(box, slurm):
    box.write("lines", "one\ntwo\nthree\nfour\n")
    job = slurm.batch("-N1", """ulimit -Sn 321
        while read -r line; do
            taskset -c 0 nice -n 19 rankrun --no-python \\
                sh -c 'read next; echo $next $(ulimit -n) $(nproc) $(nice)'
        done <lines
        rankrun --shards <(echo piped) --no-python sh -c 'echo $RANKRUN_SHARD_ITEM'
        srun printenv SLURM_STEP_ID""")
    assert job.out == "two 321 1 19\nfour 321 1 19\npiped\n3\n"


def test_launches_side_by_side_keep_their_own_gpus(box, slurm):
    job = slurm.start_batch("-N1 --gpus-per-node=4", """
        CUDA_VISIBLE_DEVICES=0,1,2 rankrun puppet.py & first=$!
        CUDA_VISIBLE_DEVICES=3 rankrun puppet.py & second=$!
        wait $first; echo first $?; wait $second; echo second $?""")
    workers = box.workers(4)
    assert sorted(values(workers, "CUDA_VISIBLE_DEVICES")) == ["0,1,2"] * 3 + ["3"]
    for worker in workers:
        worker.order("exit:42" if worker["WORLD_SIZE"] == "1" else "exit:0")
    assert job.exits(0).out == "first 0\nsecond 42\n"


def test_the_launchers_step_runs_beside_a_step_of_the_users(box, slurm):
    slurm.batch("-N1 --gpus-per-node=2", """srun sh -c 'touch up; exec sleep 900' &
        until [ -e up ]; do sleep 0.1; done; rankrun record.py; kill $!""")
    assert_world(box.workers(), 2)


@pytest.mark.parametrize("body", [
    "PATH=/none PYTHON_EXEC=/usr/bin/python3 {rankrun} record.py",
    "PATH=$PWD/broken:$PATH rankrun record.py",
    "unshare --user --map-current-user rankrun record.py",
    "rankrun --config <(echo 'launch: {{command: [record.py]}}')",
], ids=["no srun", "srun fails", "container", "piped config"])
def test_without_a_step_the_launcher_runs_in_place_and_suggests_the_fix(box, slurm, prefix, body):
    box.write("broken/srun", "#!/bin/sh\nexit 1\n")
    job = slurm.batch("-N1", body.format(rankrun=prefix / "bin/rankrun") + " || exit")
    job.says(NO_GRACE)
    assert_world(box.workers(), 1)


def test_a_signal_while_srun_waits_is_no_success(box, slurm):
    box.write("slow/srun", "#!/bin/sh\ntrap 'exit 0' TERM; touch waiting; sleep 900 & wait\n")
    slurm.batch("-N1", """PATH=$PWD/slow:$PATH rankrun record.py &
        until [ -e waiting ]; do sleep 0.1; done; kill $!; wait $!""", code=143)
    assert not box.workers()


def test_an_image_for_pyxis_is_not_ignored_in_silence(slurm):
    slurm.batch("-N1", "PYXIS_CONTAINER_IMAGE=x rankrun record.py").says("warning: PYXIS.*srun")


def test_killing_the_scripts_launcher_ends_the_workers(box, slurm):
    slurm.start_batch("-N1", "rankrun puppet.py & echo $! >pid; sleep 600")
    [worker] = box.workers(1)
    slurm.cluster.host(worker.host).admin(f"kill -KILL {(box / 'pid').read_text()}")
    wait_until(lambda: "rankrun" not in steps(slurm), "the step to end")


@pytest.mark.parametrize("wrapper, warnings", [
    ("rankrun record.py; true", 1),
    ("exec rankrun record.py", 0),
    ("trap 'kill $!' TERM; rankrun record.py & wait", 0),
], ids=["dies of TERM", "exec", "passes TERM on"])
def test_a_wrapper_that_would_die_of_term_gets_one_line(slurm, wrapper, warnings):
    step = slurm.run(["srun", "-N2", "--ntasks-per-node=2", "bash", "-c", wrapper])
    assert len(step.messages) == 1 + warnings
    if warnings:
        step.says(f"{NO_GRACE}", "ends bash")


@pytest.mark.parametrize("flags", ["", "--pid"])
@pytest.mark.parametrize("wrapper, warnings", [
    ("rankrun record.py; true", 1), ("exec rankrun record.py", 0)], ids=["dies of TERM", "exec"])
def test_a_wrapper_inside_apptainer_that_would_die_of_term_gets_one_line(
        slurm, image, flags, wrapper, warnings):
    step = slurm.run(f"srun -N2 {image.apptainer(flags)} bash -c '{wrapper}'")
    assert step.err.count("TERM ends bash") == warnings == len(step.messages) - 1
