"""The launcher called in an allocation, without srun."""

import re
from pathlib import Path

import pytest

from harness.terminal import CTRL_C, Terminal
from harness.workers import assert_world, order_all, values

NODES = ["node1", "node2", "node3", "node4"]


@pytest.mark.parametrize("tasks", ["", "--ntasks-per-node=1", "--ntasks-per-node=4"])
def test_a_batch_script_runs_on_every_node(box, slurm, tasks):
    job = slurm.batch(f"-N4 --gpus-per-node=4 {tasks}", "rankrun reach_master.py 'a b' '$$'")
    assert_world(box.workers(), 4, 4, 4, 4, hosts=NODES)
    assert box.workers()[-1].args == ["a b", "$"]
    assert "unauthenticated" not in job.err


def test_a_batch_script_that_exports_nothing(box, slurm, prefix):
    slurm.batch("-N2 --export=NONE", f"MINE=kept {prefix}/bin/rankrun reach_master.py")
    assert_world(box.workers(), 1, 1)
    assert values(box.workers(), "MINE") == ["kept"] * 2


def test_the_step_gets_the_cpus_that_the_batch_script_asked_for(box, slurm):
    slurm.batch("-N2 --cpus-per-task=3", "rankrun record.py")
    assert values(box.workers(), "SLURM_CPUS_ON_NODE") == ["3"] * 2


def test_a_step_without_its_variables_does_not_call_srun_again(box, slurm):
    box.write("prolog", "#!/bin/sh\necho export SLURM_STEP_ID=none\n")
    slurm.batch("-N2", "SLURM_TASK_PROLOG=$PWD/prolog rankrun record.py", 125).says("task prolog")


def test_a_batch_script_on_one_node_keeps_its_variables(box, slurm):
    slurm.batch("-N1 --gpus-per-node=4 --ntasks-per-node=4", "rankrun reach_master.py")
    assert_world(box.workers(), 4)
    assert values(box.workers(), "SLURM_STEP_NODELIST") == [None] * 4


def test_a_heterogeneous_batch_script_runs_on_every_group(box, slurm):
    slurm.batch("-N1 --gpus-per-node=4 : -N2 --gpus-per-node=2", "rankrun reach_master.py")
    assert_world(box.workers(), 4, 2, 2)


@pytest.mark.parametrize("nodes", [1, 2])
def test_an_salloc_shell_runs_on_its_nodes_not_the_login_host(box, slurm, nodes):
    slurm.run(f"salloc -N{nodes} --gpus-per-node=4 rankrun reach_master.py")
    assert_world(box.workers(), *[4] * nodes, hosts=NODES)


def test_the_shell_of_an_interactive_step_runs_on_every_node(box, make_slurm):
    slurm = make_slurm(nodes=2, extra_conf="LaunchParameters=use_interactive_step\n")
    terminal = Terminal(box, on=slurm.cluster.login)
    terminal.enter("SHELL=/bin/sh salloc -N2 --gpus-per-node=2")
    terminal.shows("Granted job")
    terminal.enter("echo step $SLURM_STEP_ID; rankrun puppet.py count:INT; echo status=$?")
    terminal.shows("step (4294967290|-6)")
    workers = box.workers(4)
    assert_world(workers, 2, 2, hosts=NODES)
    terminal.press(CTRL_C)
    for worker in workers:
        worker.wait_for_signals("INT")
    order_all(workers, "exit:0")
    terminal.shows("status=0")

    box.forget_workers()
    terminal.enter("rankrun --standalone puppet.py")
    box.workers(2)
    assert "rankrun" not in slurm.cluster.login.admin("squeue --steps --noheader --format=%j")
    terminal.hang_up()


@pytest.mark.parametrize("flag", ["--standalone", "--nnodes=1"])
def test_a_flag_keeps_the_run_on_the_batch_host(box, slurm, flag):
    slurm.batch("-N2 --gpus-per-node=4", f"rankrun {flag} reach_master.py")
    assert_world(box.workers(), 4, hosts=NODES)


def test_the_torchrun_link_never_calls_srun(box, slurm, prefix):
    slurm.batch("-N2 --gpus-per-node=4",
                f"{prefix}/libexec/rankrun/torchrun/torchrun reach_master.py")
    assert_world(box.workers(), 1, hosts=NODES)


def test_a_dry_run_starts_no_step(box, slurm):
    job = slurm.batch("-N2", "rankrun --dry-run record.py; srun printenv SLURM_STEP_ID")
    assert job.out.endswith("\n0\n0\n")
    assert not box.workers()


def test_the_script_gets_the_workers_exit_code_and_the_report(box, slurm):
    job = slurm.start_batch("-N2", "rankrun --report r.json puppet.py; echo status $?")
    box.workers(2)[1].order("exit:42")
    job.exits(0).prints("^status 42$")
    assert box.json("r.json")["cause"].items() >= {"rank": 1, "node": "node2"}.items()


def test_the_token_is_on_no_command_line(box, slurm):
    slurm.start_batch("-N2", "rankrun puppet.py")
    box.workers(2)
    commands = box.survivors()
    [token] = {token for pid, command in commands.items() if "puppet.py" in command
               for token in re.findall(r"_TOKEN=(\w+)", Path(f"/proc/{pid}/environ").read_text())}
    assert len(token) >= 16
    assert token not in " ".join(commands.values())


def test_a_nested_launcher_does_not_multiply_workers(box, slurm):
    slurm.batch("-N2 --gpus-per-node=2", "rankrun --no-python rankrun reach_master.py")
    assert_world(box.workers(), 2, 2)


def test_nnodes_that_matches_the_job_still_calls_srun(box, slurm):
    slurm.run("salloc -N2 rankrun --nnodes 2 record.py")
    assert_world(box.workers(), 1, 1, hosts=["node1", "node2"])


def test_workers_on_the_login_host_get_a_warning(slurm):
    slurm.run("salloc -N1 rankrun --standalone record.py").says("warning: .*login.*srun")


def test_localhost_splits_a_step_with_a_warning(slurm):
    step = slurm.run("srun -N2 rankrun --master-addr localhost --master-port 29533 record.py")
    step.says("warning: .*run of its own")
