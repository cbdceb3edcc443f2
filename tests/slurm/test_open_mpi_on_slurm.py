"""--pmi with Open MPI 4.1 and 5, on the cluster."""

import pytest

from harness.open_mpi import ORDERS, RELEASES, expected_lines, printed_lines, use_open_mpi


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("srun", [
    "srun -N2 rankrun --nproc-per-node 2",
    "srun -N2 --ntasks-per-node 2 rankrun --nproc-per-node 2",
    "srun -N2 --ntasks-per-node 3 --mpi=pmix rankrun --nproc-per-node 2",
], ids=["a task for each node", "a task for each rank", "Slurm's PMIx and an idle task"])
def test_two_nodes_have_one_world(box, prefix, slurm, release, srun):
    use_open_mpi(box, prefix, release)
    # Slurm's PMIx needs a folder on each node, and the nodes of the lab share /tmp.
    box.env["SLURM_PMIX_TMPDIR"] = "/dev/shm"
    assert printed_lines(slurm.run(f"{srun} {ORDERS}")) == expected_lines(2, 2)
    assert not list(box.tmp.iterdir())


def test_mpi_abort_in_a_task_that_has_not_started_the_helper(box, prefix, slurm):
    use_open_mpi(box, prefix, "5")
    step = slurm.run(f"srun -N2 --ntasks-per-node 2 rankrun --nproc-per-node 2 {ORDERS} abort:7",
                     code=7)
    step.says("rank 3 .* failed first: exit 7", "MPI_Abort")
    assert not list(box.tmp.iterdir())
    assert "segment" not in slurm.cluster.host("node2").admin("ls /dev/shm")


@pytest.mark.parametrize("release", RELEASES)
def test_a_spare_joins_the_next_world(box, prefix, slurm, release):
    use_open_mpi(box, prefix, release)
    box.write("job.sh", """#!/bin/sh
        [ "$TORCHELASTIC_RESTART_COUNT" = 0 ] && exec ./mpi_orders wait >first.$RANK
        hostname; exec ./mpi_orders""")
    step = slurm.start("srun -w node1,node2,node3 --kill-on-bad-exit=0 "
                       "rankrun --spares 1 --pmi --no-python ./job.sh")
    step.wait_for(lambda: "".join(path.read_text() for path in box.dir.glob("first.*"))
                  .count("of 2") == 2)
    on_node2 = slurm.cluster.host("node2")
    on_node2.admin(f"kill -KILL {on_node2.admin('pgrep --newest -x rankrun')}")
    step.wait()
    assert printed_lines(step) == [*expected_lines(1, 1), "node1", "node3"]
