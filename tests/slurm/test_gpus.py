"""One worker for each GPU, however the GPUs were asked for."""

import pytest

from harness.workers import assert_world, values


@pytest.mark.parametrize("flags", [
    "--gpus-per-node=4", "--gres=gpu:4", "--gpus=8", "--gpus-per-task=1 --gpu-bind=none"])
def test_four_tasks_on_a_node_share_its_four_workers(box, slurm, flags):
    slurm.run(f"srun -N2 --ntasks-per-node=4 {flags} rankrun reach_master.py")
    assert_world(box.workers(), 4, 4, hosts=["node1", "node2"])


def test_two_tasks_on_a_node_share_its_three_workers(box, slurm):
    slurm.run("srun -N2 --ntasks-per-node=2 --gres=gpu:3 rankrun reach_master.py")
    assert_world(box.workers(), 3, 3)


def test_a_task_that_sees_one_gpu_has_local_rank_0(box, slurm):
    slurm.run("srun -N2 --ntasks-per-node=4 --gpus-per-task=1 rankrun reach_master.py")
    workers = box.workers()
    assert [worker.rank for worker in workers] == list(range(8))
    assert values(workers, "WORLD_SIZE") == ["8"] * 8
    assert values(workers, "LOCAL_RANK") == ["0"] * 8
    assert values(workers, "GROUP_RANK") == list("00001111")
    assert values(workers, "CUDA_VISIBLE_DEVICES") == list("01230123")


@pytest.mark.parametrize("variable", ["ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"])
def test_a_tasks_own_gpu_may_be_amds_or_intels(box, slurm, variable):
    box.write("task.sh", "#!/bin/sh\nexec env -u CUDA_VISIBLE_DEVICES -u ROCR_VISIBLE_DEVICES "
                         f"{variable}=$CUDA_VISIBLE_DEVICES rankrun record.py")
    slurm.run("srun -N1 --ntasks-per-node=2 --gpus-per-task=1 ./task.sh")
    assert values(box.workers(2), "LOCAL_RANK") == ["0", "0"]


def test_nodes_with_different_numbers_of_gpus(box, slurm):
    step = slurm.run("srun -N2 --gpus=6 sh -c "
                     "'echo $SLURM_NODEID $SLURM_GPUS_ON_NODE; rankrun reach_master.py'")
    sizes = [int(line.split()[1]) for line in sorted(step.out.splitlines())]
    assert sum(sizes) == 6 and sizes != [3, 3]
    assert_world(box.workers(), *sizes)


def test_the_start_line_says_where_the_count_came_from(slurm):
    step = slurm.run("srun -N2 -c4 --gpus-per-node=4 rankrun record.py")
    [line] = step.messages
    assert "8 ranks on 2 nodes" in line and "SLURM_GPUS_ON_NODE" in line


@pytest.mark.parametrize("flags, option", [
    ("-c8 --gpus-per-node=4", "--gpus-per-node|--gres"), ("-c1", "--cpus-per-task")])
def test_too_little_for_8_workers_is_a_warning(box, slurm, flags, option):
    step = slurm.run(f"srun -N1 {flags} rankrun --nproc-per-node 8 record.py")
    step.says(f"^rankrun:.*({option})")
    assert_world(box.workers(), 8)
