"""A Slurm step with no token and no MUNGE admits each of its tasks once."""

import signal

import pytest

from harness.attempts import next_attempt
from harness.isolation import OTHER_USER_ID
from harness.nodes import all_exit, step_variables
from harness.plan import coordinator_ports, dry_run
from harness.workers import assert_world, order_all

FEW_VARIABLES = "SLURM_JOB_ID", "SLURM_NNODES", "SLURM_NODEID"


def start_task(box, task, on, arguments="puppet.py", count=2, changes=None, name="rankrun",
               **options):
    env = {**step_variables(task, count, f"node[1-{count}]"), **(changes or {})}
    return box.start(f"{name} {arguments}", on=on, env=env, **options)


def start_in_container(box, task, on, arguments="puppet.py", count=2, **options):
    env = {name: step_variables(task, count, "")[name] for name in FEW_VARIABLES}
    return box.start(f"rankrun {arguments}", on=on, **options,
                     env={**env, "SLURM_LAUNCH_NODE_IPADDR": "10.78.0.1", "HOME": "/nonexistent"})


def test_only_the_steps_nodes_are_admitted_and_no_key_is_made(box, network):
    hosts = network.hosts(3)
    first = start_task(box, 0, hosts[0])
    start_task(box, 1, hosts[2]).exits(125).says("nodes' addresses", "RANKRUN_TOKEN")
    start_task(box, 1, hosts[0], uid=OTHER_USER_ID).exits(125).says("own user")
    second = start_task(box, 1, hosts[1])
    assert_world(box.workers(2), 1, 1, hosts=["node1", "node2"])
    order_all(box.workers(), "exit:0")
    all_exit([first, second], 0)
    first.says("2 ranks on 2 nodes.*unauthenticated.*no token and no MUNGE.*once")
    assert not (box / ".config").exists()


@pytest.mark.parametrize("start", [start_task, start_in_container])
def test_nobody_can_join_as_a_task_that_has_gone(box, network, start):
    hosts = network.hosts(3)
    arguments = "--nnodes 2:3 --node-timeout 3 puppet.py"
    *launchers, last = [start(box, task, hosts[task], arguments, 3) for task in range(3)]
    workers = next_attempt(box, ["node1", "node2", "node3"])
    last.signal(signal.SIGKILL)
    workers = next_attempt(box, ["node1", "node2"], after=workers)
    start(box, 2, hosts[2], arguments, 3).exits(125).says("task 2 already", "RANKRUN_TOKEN")
    order_all(workers, "exit:0")
    all_exit(launchers, 0)


def test_tasks_are_told_apart_where_a_container_hides_their_ids(box, network):
    hosts = network.hosts(2)
    launchers = []
    for node, local_id in (0, 0), (0, 1), (0, 2), (1, 0), (1, 1):
        env = {**step_variables(node, 2, "node[1-2]"), "SLURM_LOCALID": str(local_id),
               "SLURM_STEP_TASKS_PER_NODE": "3,2"}
        for name in "SLURM_PROCID", "SLURM_NTASKS", "SLURM_STEP_NUM_TASKS":
            del env[name]
        launchers.append(box.start("rankrun record.py", on=hosts[node], env=env))
    all_exit(launchers, 0)
    assert_world(box.workers(), 3, 2)


def test_a_task_whose_connection_breaks_gets_in_again(box, network):
    hosts = network.hosts(2)
    launchers = [start_in_container(box, task, hosts[task], "--verbose puppet.py")
                 for task in range(2)]
    workers = box.workers(2)
    if not hosts[1].admin(f"ss --kill --no-header --tcp dst {hosts[0].address}"):
        pytest.skip("this kernel cannot close another process's socket")
    launchers[1].says(r"(?s)reached the coordinator.*reached the coordinator")
    order_all(workers, "exit:0")
    all_exit(launchers, 0)


def test_after_failover_only_those_with_the_secret_are_admitted(box, network):
    hosts = network.hosts(3)
    arguments = "--nnodes 2:3 --node-timeout 3 puppet.py"
    first, *others = [start_task(box, task, hosts[task], arguments, 3) for task in range(3)]
    workers = next_attempt(box, ["node1", "node2", "node3"])
    first.signal(signal.SIGKILL)
    workers = next_attempt(box, ["node3", "node2"], after=workers)
    [port] = {line.split()[3].rpartition(":")[2]
              for line in hosts[1].admin("ss -Hltn").splitlines()}
    start_task(box, 0, hosts[0], f"--rdzv-backend c10d --rdzv-endpoint node2:{port} {arguments}",
               3).exits(125).says("no new launcher")
    order_all(workers, "exit:0")
    all_exit(others, 0)


@pytest.mark.parametrize("flags, changes", [
    ("--master-addr 10.79.0.1", {}),
    ("", {"SLURM_LAUNCH_NODE_IPADDR": "10.79.0.1"}),
], ids=["named", "Slurm's"])
def test_tasks_may_call_over_a_network_that_their_names_are_not_in(box, network, flags, changes):
    hosts = network.hosts(2)
    for number, host in enumerate(hosts, 1):
        host.admin(f"ip address add 10.79.0.{number}/24 dev eth0")
    hosts[1].admin("ip route add unreachable 10.78.0.1")
    all_exit([start_task(box, task, hosts[task], f"{flags} record.py", changes=changes)
              for task in range(2)], 0)


def test_an_outsider_cannot_connect_over_a_network_that_the_step_does_not_use(box, network):
    hosts = network.hosts(3)
    for number, host in enumerate(hosts, 1):
        host.admin(f"ip address add fd00::{number}/64 nodad dev eth0")
    start_task(box, 0, hosts[0])
    start_task(box, 1, hosts[2], "--master-addr fd00::1 puppet.py").exits(125).says("addresses")


def test_runs_may_follow_each_other_in_one_step(box, network):
    hosts = network.hosts(2)
    box.write("three.sh", "#!/bin/sh -e\nfor _ in 1 2 3; do rankrun --no-python true; done\n")
    all_exit([start_task(box, task, hosts[task], "", name="./three.sh") for task in range(2)], 0)


def test_one_task_may_start_several_launchers(box, network):
    [host] = network.hosts(1)
    all_exit([start_task(box, 0, host, "--nnodes 2 --master-addr node1 --master-port 29500 "
                         f"--node-rank {rank} record.py", count=1) for rank in range(2)], 0)


def test_a_task_that_cannot_start_still_ends_the_step(box, network):
    hosts = network.hosts(2)
    first = start_task(box, 0, hosts[0])
    start_task(box, 1, hosts[1], "--interface absent0 puppet.py").exits(2)
    first.exits(125).says("task 1 on node2 could not start")


@pytest.mark.parametrize("name", ["rankrun", "torchrun"])
def test_other_steps_join_only_with_a_token_or_no_auth(box, prefix, network, name):
    hosts = network.hosts(2)
    program = prefix / "libexec/rankrun/torchrun/torchrun" if name == "torchrun" else name

    def start(step, flags=""):
        return start_task(box, 0, hosts[step], "--nnodes 2 --rdzv-backend c10d --rdzv-endpoint "
                          f"node1 --rdzv-id job {flags} record.py", count=1, name=program,
                          changes={"SLURM_STEP_ID": str(step)})

    first = start(0)
    start(1).exits(125).says("only that step's tasks", "RANKRUN_TOKEN", "--no-auth")
    first.signal(signal.SIGKILL)
    first.wait()
    all_exit([start(step, "--no-auth") for step in range(2)], 0)
    assert not (box / ".config").exists()


def test_rankctl_is_answered_only_on_the_runs_own_hosts(box, network):
    hosts = network.hosts(2)
    port = coordinator_ports(dry_run(box, env=step_variables(0, 2, "node[1-2]")))[0]
    for task in range(2):
        start_task(box, task, hosts[task])
    box.workers(2)
    status = f"rankctl status --endpoint node1:{port}"
    for host in hosts:
        box.run(status, code=125, on=host, uid=OTHER_USER_ID).says("srun --overlap")
    box.run(status, on=hosts[0]).prints("running")
    box.run("rankctl status", on=hosts[1]).prints("running")
