"""The right ranks for each shape of step."""

import pytest

from harness.workers import assert_world, order_all, values

HEADER = "--nodes=4 --ntasks-per-node=1 --gpus-per-node=4 --cpus-per-task=16 --mem=128G"
NODES = ["node1", "node2", "node3", "node4"]


def test_one_task_on_each_node(box, slurm):
    step = slurm.run("srun -N3 rankrun reach_master.py",
                     env={"RANK": "9", "WORLD_SIZE": "99", "MASTER_ADDR": "elsewhere"})
    workers = box.workers()
    assert_world(workers, 1, 1, 1, hosts=NODES)
    assert set(values(workers, "MASTER_ADDR")) == {"10.77.0.1"}
    assert workers[0]["TORCHELASTIC_RUN_ID"] == f"{workers[0]['SLURM_JOB_ID']}.0"
    [line] = step.messages
    assert "3 ranks on 3 nodes" in line and "unauthenticated" not in line


@pytest.mark.parametrize("flags, env, sizes", [
    ("", {}, [4] * 4), ("--nodes=2", {}, [4] * 2), ("", {"NPROC": "3"}, [3] * 4),
], ids=["4 nodes", "2 nodes", "NPROC"])
def test_an_entrypoint_that_sees_few_variables(box, slurm, flags, env, sizes):
    box.copy_examples()
    box.write("job.yaml", "models:\n  - gpu: multi\n    num_gpus: 2\n")
    slurm.batch(f"{HEADER} {flags}", "srun ./container.sh ./entrypoint.sh reach_master.py",
                env=env)
    assert_world(box.workers(), *sizes, hosts=NODES)
    assert "SLURM_STEP_ID" not in box.workers()[0].env


def test_a_subset_without_the_batch_host(box, slurm):
    slurm.batch(HEADER, "srun -N2 -n2 -w node4,node3 rankrun reach_master.py")
    assert_world(box.workers(), 4, 4, hosts=["node3", "node4"])


@pytest.mark.parametrize("command", [
    "sbatch", "srun -N2"], ids=["step without the batch host", "login host"])
def test_a_container_that_cannot_find_node_0_is_told_what_to_pass(box, slurm, command):
    task = "./container.sh rankrun --join-timeout 3 record.py"
    job = (slurm.start_batch(HEADER, f"srun -N2 -n2 -w node[3-4] {task}")
           if command == "sbatch" else slurm.start(f"{command} {task}"))
    assert job.wait() in (2, 125)
    job.says("^rankrun:.*(SLURM_STEP_NODELIST|--master-addr|--rdzv-endpoint)")


@pytest.mark.parametrize("flags, nodes", [
    ("-w node3", 4), ("--ntasks-per-node=4", 4), ("-N2", 2)])
def test_a_partial_override_of_the_header(box, slurm, flags, nodes):
    slurm.batch(HEADER, f"srun {flags} rankrun reach_master.py")
    assert_world(box.workers(), *[4] * nodes, hosts=NODES)


@pytest.mark.parametrize("flags", ["-N3 -n7", "-N2 -n4 -m cyclic"])
def test_uneven_tasks_give_one_worker_each_in_node_order(box, slurm, flags):
    tasks = slurm.run(f"srun {flags} sh -c 'hostname; exec rankrun reach_master.py'")
    hosts = tasks.out.split()
    nodes = sorted(set(hosts))
    assert_world(box.workers(), *map(hosts.count, nodes), hosts=nodes)
    assert len(tasks.messages) == 1


def test_nnodes_may_count_the_tasks(box, slurm):
    slurm.run("srun -N2 --ntasks-per-node=2 rankrun --nnodes 4 --nproc-per-node 2 "
              "reach_master.py")
    assert_world(box.workers(), 2, 2, 2, 2, hosts=["node1", "node1", "node2", "node2"])


def test_a_heterogeneous_step_over_all_groups(box, slurm):
    slurm.batch("-N1 --gpus-per-node=4 : -N2 --gpus-per-node=2",
                "srun --het-group=0,1 rankrun reach_master.py")
    assert_world(box.workers(), 4, 2, 2)


def test_a_step_on_one_group_of_a_heterogeneous_job(box, slurm):
    slurm.batch("-N1 --gpus-per-node=4 : -N2 --gpus-per-node=2",
                "srun --het-group=1 rankrun reach_master.py")
    assert_world(box.workers(), 2, 2)


def assert_two_runs_on_the_same_nodes(workers):
    runs = set(values(workers, "TORCHELASTIC_RUN_ID"))
    assert len(runs) == 2
    for run in runs:
        assert_world([worker for worker in workers
                      if worker["TORCHELASTIC_RUN_ID"] == run], 2, 2, hosts=NODES)
    order_all(workers, "exit:0")


SHARED = "-N2 -w node[1-2] --gpus-per-node=2"


def test_two_jobs_share_nodes(box, slurm):
    jobs = [slurm.start(f"srun {SHARED} rankrun puppet.py") for _ in range(2)]
    assert_two_runs_on_the_same_nodes(box.workers(8))
    assert [job.wait() for job in jobs] == [0, 0]


def test_array_elements_share_nodes(box, slurm):
    array = slurm.start_batch(f"{SHARED} --array=0-1", "srun rankrun puppet.py")
    assert_two_runs_on_the_same_nodes(box.workers(8))
    array.exits(0)


def test_two_steps_of_one_job_share_nodes(box, slurm):
    step = "srun --overlap rankrun puppet.py"
    job = slurm.start_batch(SHARED, f"{step} & {step} && wait $!")
    assert_two_runs_on_the_same_nodes(box.workers(8))
    job.exits(0)


def test_a_requeued_job_forms_again(box, slurm):
    job = slurm.start_batch("-N2 --requeue", "srun rankrun puppet.py")
    job_id = box.workers(2)[0]["SLURM_JOB_ID"]
    box.forget_workers()
    slurm.run(f"scontrol requeue {job_id}")
    workers = box.workers(2)
    assert values(workers, "SLURM_RESTART_COUNT") == ["1", "1"]
    assert_world(workers, 1, 1)
    order_all(workers, "exit:0")
    job.exits(0)


def test_a_step_that_exports_nothing(box, slurm, prefix):
    slurm.run(f"srun -N2 --export=NONE {prefix}/bin/rankrun reach_master.py")
    assert_world(box.workers(), 1, 1)
    assert "TEST_SANDBOX" not in box.workers()[0].env


def test_node_names_that_do_not_resolve(box, make_slurm):
    slurm = make_slurm(nodes=3, switches=["SLURM_LAB_ALIAS"])
    step = slurm.run("srun -N2 -w node[2-3] rankrun reach_master.py", timeout=20)
    assert_world(box.workers(), 1, 1, hosts=["host2", "host3"])
    assert len(step.messages) == 1


@pytest.mark.parametrize("flag, runs", [("--standalone", 4), ("--nnodes=1", 2)])
def test_a_flag_keeps_launchers_or_nodes_apart(box, slurm, flag, runs):
    slurm.run(f"srun -N2 --ntasks-per-node=2 rankrun {flag} reach_master.py")
    workers = box.workers()
    assert values(workers, "WORLD_SIZE") == [str(4 // runs)] * 4
    assert values(workers, "RANK").count("0") == runs


def test_more_nodes_than_the_step_has_is_an_error(box, slurm):
    step = slurm.run("srun -N2 rankrun --nnodes=4 record.py", code=2)
    step.says(r"^rankrun:(?=.*--nnodes)(?=.*\b4\b)(?=.*\b2\b)")
    assert not box.workers()


def test_with_an_endpoint_other_steps_may_bring_the_missing_nodes(box, slurm):
    steps = []
    # The later nodes get the lower job id, which must not decide the ranks.
    for nodes in "node[3-4]", "node[1-2]":
        steps.append(slurm.start(f"srun -N2 -w {nodes} rankrun --nnodes=4 --rdzv-backend c10d "
                                 "--rdzv-endpoint node1 --rdzv-id both reach_master.py"))
        steps[-1].says(r"^rankrun:(?=.*--nnodes)(?=.*\b4\b)(?=.*\b2\b)")
    assert [step.wait() for step in steps] == [0, 0]
    assert_world(box.workers(), 1, 1, 1, 1, hosts=NODES)


def test_heterogeneous_components_need_not_be_in_the_order_of_their_nodes(box, slurm):
    slurm.run("srun -w node4 : -w node[1-2] -n4 rankrun reach_master.py")
    assert_world(box.workers(), 3, 1, 1, hosts=["node1", "node2", "node4"])
