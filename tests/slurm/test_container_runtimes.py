"""Real container runtimes, with the launcher outside and inside: docs/containers.md."""

import pytest

from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.workers import assert_world, order_all

RUNTIMES = ["apptainer", "charliecloud"]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_launcher_inside_needs_nothing_of_slurm_but_its_variables(
        box, slurm, image, runtime):
    container = getattr(image, runtime)()
    slurm.run(f"srun {container} sh -c 'command -v srun scontrol || test \"$SLURM_CONF\"'", code=1)
    slurm.run(f"srun -N2 --gpus-per-node=2 {container} rankrun record.py")
    assert_world(box.workers(4), 2, 2, hosts=["node1", "node2"])


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_pytorch_trains_in_containers(slurm, image, new_torch, runtime):
    container = getattr(image, runtime)(torch=True)
    slurm.run(f"srun -N2 rankrun --no-python {container} python all_reduce.py",
              timeout=TORCH_TIMEOUT_SECS).says("2 ranks on 2 nodes")


@pytest.mark.parametrize("runtime, flags, command", [
    ("apptainer", "", "rankrun --no-python CONTAINER python"),
    ("apptainer", "--containall", "rankrun --no-python CONTAINER python"),
    ("apptainer", "--containall", "rankrun --no-python CONTAINER sh waits.sh python"),
    ("apptainer", "", "--rankrun CONTAINER python"),
    ("apptainer", "--pid", "CONTAINER rankrun"),
    ("charliecloud", "", "rankrun --no-python CONTAINER python"),
    ("charliecloud", "", "--rankrun CONTAINER python"),
    ("charliecloud", "", "CONTAINER rankrun")])
def test_scancel_gives_each_worker_one_term_and_time_to_save(
        box, spank, image, runtime, flags, command):
    box.write("waits.sh", 'trap true TERM; "$@"')
    command = command.replace("CONTAINER", getattr(image, runtime)(flags))
    step = spank.start(f"srun -N2 {command} puppet.py count:TERM")
    workers = box.workers(2)
    spank.run(f"scancel {spank.last_job().strip()}")
    for worker in workers:
        worker.wait_for_signals("TERM")
    order_all(workers, "say:saved")
    step.prints("saved\n(.*\n)*saved")
    order_all(workers, "exit:0")
    step.wait()
    assert [worker.signals for worker in workers] == [["TERM"]] * 2
