"""Real container runtimes, with the launcher outside and inside: docs/containers.md."""

import pytest

from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.workers import assert_world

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
