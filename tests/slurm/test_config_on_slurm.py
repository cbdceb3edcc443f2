"""A config's variables are those of the launcher that starts the workers."""

import pytest

from harness.workers import values

CONFIG = """\
models: [{gpu: 0}]
launch:
  log_dir: logs/${SLURM_STEP_ID}/${SLURMD_NODENAME}
  env:
    ONCE: ${ONCE} $$$$
  command: record.py ${SLURM_JOB_ID} --name=${SLURM_JOB_NAME}
"""
ONCE = {"ONCE": "${HOME} $$"}


def assert_expanded(box, count):
    workers = box.workers(count)
    assert values(workers, "ONCE") == ["${HOME} $$ $$"] * count
    assert {str(path.relative_to(box / "logs")) for path in box.dir.glob("logs/*/*")} == {
        f"0/{worker.host}" for worker in workers}
    assert [worker.args for worker in workers] == [
        [workers[0]["SLURM_JOB_ID"], "--name=a b"]] * count


@pytest.mark.parametrize("nodes", [1, 2], ids=["in a step of its own", "through srun"])
def test_from_a_batch_script(box, slurm, nodes):
    box.write("c.yaml", CONFIG)
    slurm.batch(f"-N{nodes} -J 'a b'", "set -e; rankrun --config c.yaml --dry-run\n"
                "rankrun --config c.yaml", env=ONCE).prints(r"^log_dir +logs/\$\{SLURM_STEP_ID")
    assert_expanded(box, nodes)


def test_from_a_login_shell(box, slurm):
    box.write("c.yaml", CONFIG)
    slurm.run("salloc -N2 -J 'a b' rankrun --config c.yaml", env=ONCE)
    assert_expanded(box, 2)


def test_under_the_plugin_with_an_entrypoint_that_reads_it_too(box, spank):
    box.write("c.yaml", CONFIG)
    spank.run("srun -N2 -J 'a b' --rankrun=--config=c.yaml env rankrun --config c.yaml", env=ONCE)
    assert_expanded(box, 2)


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_name_that_the_step_lacks_too_ends_the_job(box, slurm, nodes):
    box.write("c.yaml", CONFIG)
    slurm.batch(f"-N{nodes}", "rankrun --config c.yaml", 2).says("c.yaml:5: .*ONCE is not set")
    assert not box.workers() and not (box / "logs").exists()


def test_a_piped_config_is_refused_where_the_nodes_would_find_it_empty(box, slurm):
    slurm.batch("-N2", "echo 'launch: {role: a}' | rankrun --config /dev/stdin record.py",
                2).says("/dev/stdin is a pipe")
    assert not box.workers()
