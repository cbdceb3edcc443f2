"""One worker for each GPU, however the GPUs were asked for."""

import os

import pytest

from harness.cluster import Login, cluster_in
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
    assert all(len(worker["CUDA_VISIBLE_DEVICES"].split(",")) == 1 for worker in workers)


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


def test_more_workers_than_gpus_is_a_warning(box, slurm):
    step = slurm.run("srun -N1 --gpus-per-node=4 rankrun --nproc-per-node 8 record.py")
    step.says("^rankrun:.*--gpus-per-node")
    assert_world(box.workers(), 8)


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs a mask that leaves out a CPU")
@pytest.mark.parametrize("command, warns", [("-c8 taskset -c 0", True), ("-c1", False)])
def test_the_warning_about_cpus_goes_by_the_affinity_mask(slurm, command, warns):
    step = slurm.run(f"srun -N1 {command} rankrun --nproc-per-node 2 record.py")
    assert ("share 1 CPU" in step.err) == warns


@pytest.fixture(scope="module")
def confining_cluster(scratch):
    with cluster_in(scratch / "confining-cluster", nodes=2) as cluster:
        for node in "node1", "node2":
            cluster.show_gpus_in_dev(node)
        yield cluster


@pytest.fixture
def confined(box, confining_cluster):
    """A cluster whose GPUs are in /dev, where rankrun and which_gpu.py look for them."""
    confining_cluster.require_cgroups()
    yield Login(box, confining_cluster)
    confining_cluster.cancel_jobs()


def gpus_used(box):
    return [(worker.host, *worker.args) for worker in box.workers()]


ROUND_THE_SOCKETS = "--gres=gpu:4 --gpu-bind=mask_gpu:0x3,0xc"


@pytest.mark.parametrize("srun, flags, per_node", [
    (f"--ntasks-per-node=4 {ROUND_THE_SOCKETS}", "", 4),
    (f"--ntasks-per-node=4 {ROUND_THE_SOCKETS}", "--nproc-per-node 4", 4),
    (f"--ntasks-per-node=3 {ROUND_THE_SOCKETS}", "", 4),
    (f"--ntasks-per-node=4 {ROUND_THE_SOCKETS}", "--nnodes 8", 4),
    (f"--ntasks-per-node=4 {ROUND_THE_SOCKETS}", "--virtual-local-rank", 4),
    ("--ntasks-per-node=3 --gres=gpu:4 --gpu-bind=mask_gpu:0xf,0x1,0x3", "", 4),
    ("--ntasks-per-node=2 --gres=gpu:4 --gpu-bind=mask_gpu:0xc", "--nproc-per-node gpu", 2),
    ("--ntasks-per-node=2 --gpus-per-task=2", "", 4),
    ("--ntasks-per-node=4 --gres=gpu:4", "--nnodes 8", 4),
    ("--ntasks-per-node=2 --gres=gpu:4", "--nnodes 4", 4),
    ("--ntasks-per-node=2 --gres=gpu:4", "--nnodes 4 --nproc-per-node 1", 2),
    ("--ntasks-per-node=2 --gres=gpu:4", "--standalone", 4),
    ("--gres=gpu:4 env CUDA_VISIBLE_DEVICES=3,1", "", 2),
    ("--ntasks-per-node=4 --gres=gpu:4 env CUDA_VISIBLE_DEVICES=3,1", "", 2),
    ("--gres=gpu:2 env -u CUDA_VISIBLE_DEVICES -u ROCR_VISIBLE_DEVICES SLURM_GPUS_ON_NODE=4",
     "", 2),
])
def test_each_worker_has_a_gpu_of_its_own(box, confined, srun, flags, per_node):
    confined.run(f"srun -N2 {srun} rankrun {flags} which_gpu.py")
    used = gpus_used(box)
    assert len(set(used)) == len(used) == 2 * per_node
    for worker in box.workers():
        assert int(worker["LOCAL_RANK"]) < int(worker["LOCAL_WORLD_SIZE"])


def test_a_restart_keeps_the_division(box, confined):
    box.write("twice.sh",
              "#!/bin/sh\n[ $TORCHELASTIC_RESTART_COUNT = 1 ] && exec python3 which_gpu.py")
    confined.run(f"srun -N1 -n3 {ROUND_THE_SOCKETS} "
                 "rankrun --max-restarts 1 --no-python ./twice.sh")
    assert len(set(gpus_used(box))) == len(gpus_used(box)) == 4


def test_the_configs_visible_gpus_count_too(box, confined):
    box.write("job.yaml", 'launch: {env: {CUDA_VISIBLE_DEVICES: "3,1"}}')
    confined.run("srun -N1 --gres=gpu:4 rankrun --config job.yaml which_gpu.py")
    assert [worker.args for worker in box.workers()] == [["/dev/nvidia3"], ["/dev/nvidia1"]]


def test_a_step_without_gpus_does_not_inherit_the_jobs(box, slurm):
    slurm.batch("-N2 --gpus-per-node=4", "srun --gpus-per-node=0 env SLURM_GPUS_PER_NODE=4 "
                                         "rankrun record.py")
    assert_world(box.workers(), 1, 1)


@pytest.mark.parametrize("hidden", ["", "-1", "NoDevFiles"])
def test_hidden_gpus_get_no_workers(box, slurm, hidden):
    slurm.run(f"srun -N1 --gres=gpu:4 env -u ROCR_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES={hidden} "
              "rankrun record.py")
    assert_world(box.workers(), 1)


@pytest.mark.parametrize("tasks", [1, 3])
def test_each_mig_instance_gets_one_worker(box, confined, tasks):
    instances = ["MIG-aaaa", "MIG-bbbb", "MIG-cccc"]
    confined.run(f"srun -N1 -n{tasks} --gres=gpu:1 env SLURM_GPUS_ON_NODE=3 "
                 f"CUDA_VISIBLE_DEVICES={','.join(instances)} rankrun record.py")
    assert values(box.workers(), "CUDA_VISIBLE_DEVICES") == instances
    assert values(box.workers(), "LOCAL_RANK") == ["0"] * 3


@pytest.mark.parametrize("srun, warnings", [
    ("srun", 1), ("srun --gpu-bind=none", 0), ("", 0)], ids=["confined", "the cure", "own srun"])
def test_gpus_per_task_hides_the_peers_gpus_from_nccl(box, confined, srun, warnings):
    job = confined.batch("-N2 --ntasks-per-node=2 --gpus-per-task=1",
                         f"{srun} rankrun which_gpu.py")
    assert job.err.count("--gpu-bind=none") == warnings
    assert len(set(gpus_used(box))) == 4
    assert values(box.workers(), "GPUS_THAT_OPEN") == ["1" if warnings else "2"] * 4


@pytest.mark.parametrize("hosts", [["node3", "node1"], ["node3", "node1", "node3", "node2"]])
def test_ranks_follow_an_arbitrary_order_of_tasks(box, slurm, hosts):
    slurm.run(f"srun -n{len(hosts)} -m arbitrary -w {','.join(hosts)} rankrun reach_master.py")
    workers = box.workers()
    assert [worker.host for worker in workers] == hosts
    assert values(workers, "RANK") == values(workers, "SLURM_PROCID")
    assert values(workers, "LOCAL_RANK") == values(workers, "SLURM_LOCALID")
    assert workers[0]["GROUP_RANK"] == "0"
