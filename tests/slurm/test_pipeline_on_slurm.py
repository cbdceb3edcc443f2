"""Collectives, MPI and the two-phase example on the cluster."""

from harness.programs import build_with_mpich
from harness.pytorch import TORCH_TIMEOUT_SECS


def test_allgather_where_some_tasks_have_no_worker(box, slurm):
    box.write("job.sh", '#!/bin/sh\nrankctl allgather "$(hostname):$RANK" | xargs\n')
    step = slurm.run(
        "srun -w node1,node2 --ntasks-per-node 3 rankrun --nproc-per-node 2 --no-python ./job.sh")
    assert step.out == "node1:0 node1:1 node2:2 node2:3\n" * 4


def test_mpi_needs_no_mpiexec(box, slurm):
    build_with_mpich(box, "mpi_ranks")
    command = "srun -N2 rankrun --pmi --no-python ./mpi_ranks"
    slurm.run(f"{command} 7", code=7).says("MPI_Abort")
    # Over TCP, MPICH 4.0 may never leave MPI_Finalize; see docs/pipeline.md.
    slurm.start(command).prints(*[f"^RANK {rank} is {rank}, one of 1 here: 0 1$"
                                  for rank in range(2)])


def test_the_two_phase_example_saves_both_models(box, slurm, new_torch):
    box.copy_examples()
    job = slurm.start_batch("-N2", "rankrun --xgboost two_phase.py").exits(0, TORCH_TIMEOUT_SECS)
    job.prints(r"^\[4\]\ttrain-logloss", "world size 2: saved")
    assert (box / "encoder.pt").stat().st_size > 0
    assert len(box.json("booster.json")["learner"]["gradient_booster"]["model"]["trees"]) == 5
