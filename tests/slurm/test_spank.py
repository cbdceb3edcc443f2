"""srun --rankrun: the launcher in front of each task's command."""

import shlex

import pytest

from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.workers import assert_world, values

NODES = ["node1", "node2", "node3", "node4"]
REACH = "/usr/bin/python3 reach_master.py"
RECORD = "/usr/bin/python3 record.py"
# A worker's parent holds what srun passed on.
PASSED = "sh -c 'tr \"\\0\" \"\\n\" </proc/$PPID/environ | grep ^SLURM_RANKRUN_'"


def passed_on(step, name):
    prefix = f"SLURM_RANKRUN_{name}="
    return [line[len(prefix):] for line in step.out.splitlines() if line.startswith(prefix)]


@pytest.mark.parametrize("form", [
    "--rankrun --gpus-per-node=2",
    "--rankrun='--nproc-per-node 2 --max-restarts 1'",
    "--rankrun=env --ntasks-per-node=2",
])
def test_each_form_trains(box, spank, new_torch, form):
    box.copy_examples()
    step = spank.run(f"srun -N2 {form} python train.py", timeout=TORCH_TIMEOUT_SECS)
    step.prints("world size 4: equal weights")


@pytest.mark.parametrize("tasks", [1, 2])
def test_every_gpu_gets_a_worker(box, spank, tasks):
    step = spank.run(f"srun -N3 --gpus-per-node=4 --ntasks-per-node={tasks} --rankrun {REACH}")
    assert_world(box.workers(), 4, 4, 4, hosts=NODES)
    assert "unauthenticated" not in step.err


def test_the_command_runs_as_it_is(box, spank):
    words = ["--", "--nnodes=3", "$$", "${local_rank}", "a b", "", "--help"]
    spank.run(f"srun --rankrun python3 record.py {shlex.join(words)}",
              env={"PET_MODULE": "1", "PET_LEGACY_LAUNCH": "1", "PYTHON_EXEC": "false"})
    assert_world(box.workers(), 1)
    assert box.workers()[0].args == words


def test_a_program_in_the_working_folder_is_found_as_srun_finds_it(box, spank):
    box.write("job", '#!/bin/sh\necho "rank $RANK"\n')
    spank.run("srun job").prints("^rank $")
    spank.run("srun --rankrun job").prints("^rank 0$")


def test_flags_may_be_quoted(box, spank):
    flags = r"""--role 'two words' --rdzv-id="a \"b\""\ c"""
    spank.run(["srun", f"--rankrun={flags}", *RECORD.split()])
    worker, = box.workers()
    assert (worker["ROLE_NAME"], worker["TORCHELASTIC_RUN_ID"]) == ("two words", 'a "b" c')


def test_srun_exits_as_the_worker_did(box, spank):
    step = spank.start("srun -N2 --rankrun python3 puppet.py")
    box.workers(2)[1].order("exit:42")
    step.exits(42).says("rank 1")


def test_workers_see_none_of_the_plugins_variables(box, spank):
    spank.configure("flags=--quiet")
    spank.run(f"srun -N2 --rankrun=--role=x {RECORD}")
    assert_world(box.workers(), 1, 1)
    assert [name for name in box.workers()[1].env if name.startswith("SLURM_RANKRUN")] == []


@pytest.mark.parametrize("export", ["ALL", "NONE", "HOME", "ALL,A=1", "A=1"])
def test_a_subset_step_gets_its_own_address_and_token(box, spank, export):
    step = f"srun --export={export} -N2 -n2 -w node[3-4] --rankrun"
    job = spank.batch("-N4", f"set -e; {step} {REACH}; {step} /bin/{PASSED}")
    assert_world(box.workers(), 1, 1, hosts=NODES[2:])
    assert passed_on(job, "ADDRESS") == ["10.77.0.3"] * 2
    first, second = passed_on(job, "TOKEN")
    assert first == second and len(first) == 64


def test_each_step_has_a_fresh_token(spank):
    stale = {"SLURM_RANKRUN_TOKEN": "stale", "SLURM_RANKRUN_ADDRESS": "10.77.0.4"}
    job = spank.batch("-N1", f"srun --rankrun {PASSED}\n" * 2, env=stale)
    assert len({"stale", *passed_on(job, "TOKEN")}) == 3
    assert passed_on(job, "ADDRESS") == ["10.77.0.1"] * 2


@pytest.mark.parametrize("step", ["--rankrun : ", "--rankrun --het-group=0,1"])
def test_a_heterogeneous_step_is_one_run(box, spank, step):
    job = spank.batch("-w node1 --gpus-per-node=1 : -w node[2-3] --gpus-per-node=2",
                      f"set -e; srun {step} {REACH}; srun {step} {PASSED}")
    assert_world(box.workers(), 1, 2, 2, hosts=NODES)
    assert passed_on(job, "ADDRESS") == ["10.77.0.1"] * 5
    assert len(set(passed_on(job, "TOKEN"))) == 1


def test_heterogeneous_components_in_any_order_with_their_own_commands(box, spank):
    spank.run(f"srun --rankrun -w node4 {REACH} a : -w node[1-2] -n4 {REACH} b")
    assert_world(box.workers(), 3, 1, 1, hosts=["node1", "node2", "node4"])
    assert [worker.args for worker in box.workers()] == [["b"]] * 4 + [["a"]]


def test_a_heterogeneous_step_without_the_first_component(box, spank):
    job = spank.batch("-w node1 : -w node2 : -w node3", f"""set -e
        srun --rankrun --het-group=1,2 {PASSED}
        srun --rankrun --het-group=2 {PASSED}""")
    assert passed_on(job, "ADDRESS") == ["10.77.0.2"] * 2 + ["10.77.0.3"]


@pytest.mark.parametrize("flags, header", [
    ("--rankrun", ""), ("", "#SBATCH --rankrun"), ("--export=NONE --rankrun", ""),
    ("", '#SBATCH --rankrun="--nproc-per-node 2"'),
])
def test_sbatch_wraps_the_steps_but_not_the_script(box, spank, flags, header):
    job = spank.batch(f"-N2 --gpus-per-node=2 {flags}",
                      f'{header}\necho "script, rank $RANK"; srun {REACH}')
    assert job.out == "script, rank \n"
    assert_world(box.workers(), 2, 2)


def test_salloc_wraps_the_steps(box, spank):
    spank.run(f"salloc -N2 --gpus-per-node=2 --rankrun srun {REACH}")
    assert_world(box.workers(), 2, 2)


def test_sallocs_shell_on_a_node_is_not_wrapped(box, spank):
    spank.run(f"salloc -N2 --gpus-per-node=2 --rankrun srun --interactive {RECORD}")
    assert values(box.workers(), "RANK") == [None]


def test_off_exempts_one_step(box, spank):
    job = spank.batch("-N1 --rankrun", """
        srun --rankrun=off sh -c 'echo "off $RANK"'
        srun sh -c 'echo "on $RANK"'""")
    assert job.out == "off \non 0\n"


@pytest.mark.parametrize("outer", ["off", "env", "--role=outer"])
def test_sruns_own_value_wins(box, spank, outer):
    spank.batch(f"-N1 --gpus-per-node=2 --rankrun={outer}", f"srun --rankrun {RECORD}")
    assert values(box.workers(), "ROLE_NAME") == ["default"] * 2


@pytest.mark.parametrize("srun", ["srun", ""])
def test_rankrun_is_not_wrapped_twice_but_gets_the_flags(box, spank, srun):
    spank.batch("-N2 --rankrun='--role=x --max-restarts=5'",
                f"{srun} rankrun --nproc-per-node 3 --max-restarts=7 reach_master.py")
    assert_world(box.workers(), 3, 3)
    assert values(box.workers(), "ROLE_NAME") == ["x"] * 6
    assert values(box.workers(), "TORCHELASTIC_MAX_RESTARTS") == ["7"] * 6


@pytest.mark.parametrize("form", ["--rankrun", "--rankrun=env --ntasks-per-node=2"])
@pytest.mark.parametrize("flags", ["", "--nnodes=2 --nproc-per-node=4"])
def test_an_entrypoint_that_calls_rankrun_gets_no_extra_workers(box, spank, form, flags):
    box.write("entry.sh", f"#!/bin/sh\nrankrun {flags} record.py\n")
    step = spank.run(f"srun -N2 --gpus-per-node=2 {form} ./entry.sh")
    assert_world(box.workers(), 2, 2)
    assert step.err.count("--rankrun=off") == (1 if flags else 0)


def test_a_step_that_a_worker_starts_is_not_wrapped(box, spank):
    spank.batch("-N1 --gpus-per-node=2 --rankrun",
                f"srun --overlap srun --overlap --mem=0 {RECORD}")
    assert values(box.workers(), "RANK") == ["0", "1"]


def test_bcast_works_with_a_file_name_and_is_refused_without(box, spank):
    box.write("work.sh", "#!/bin/sh\necho $RANK")
    assert spank.run(f"srun -N1 --bcast={box.dir}/copy.sh --rankrun ./work.sh").out == "0\n"
    spank.run("srun -N1 --bcast --rankrun ./work.sh", code=1).says("--bcast=FOLDER/NAME")


def test_multi_prog_works_or_is_refused(box, spank):
    box.write("tasks.conf", f"0 {REACH} a\n1 {REACH} b\n")
    step = spank.start("srun -N2 --rankrun --multi-prog tasks.conf")
    if spank.release < (23, 11):
        step.exits(1).says("--multi-prog needs Slurm 23.11")
        assert not box.workers()
    else:
        step.exits(0)
        assert_world(box.workers(), 1, 1)
        assert [worker.args for worker in box.workers()] == [["a"], ["b"]]


@pytest.mark.parametrize("form, env, restarts", [
    ("--rankrun", {}, "1"),
    ("--rankrun=--config=job.yaml", {}, "2"),
    ("--rankrun", {"PET_MAX_RESTARTS": "3"}, "3"),
    ("--rankrun=--max-restarts=0", {}, "0"),
])
def test_the_sites_flags_lose_to_the_users_choice(box, spank, form, env, restarts):
    spank.configure("flags=--max-restarts flags=1 flags=--nproc-per-node=2")
    box.write("job.yaml", "launch:\n  max_restarts: 2\n")
    spank.run(f"srun {form} {RECORD}", env=env)
    assert values(box.workers(), "TORCHELASTIC_MAX_RESTARTS") == [restarts] * 2


def test_the_sites_flags_lose_to_nproc_and_rdzv_conf(spank):
    spank.configure("flags=--nproc-per-node=2 flags=--join-timeout=1h flags=--role=site")
    step = spank.run("srun --rankrun='--dry-run --rdzv-conf join_timeout=7' true",
                     env={"NPROC": "3"})
    step.prints("^nproc_per_node +3 ", "^join_timeout +7s ", "^role +site +from plugstack.conf")


def test_the_sites_launcher_ports_and_interface(box, spank, prefix):
    launcher = box.write("launcher", f'#!/bin/sh\nVIA=site exec {prefix}/bin/rankrun "$@"\n')
    spank.configure(f"launcher={launcher} ports=21000-21009 interface=10.77.0.0/24")
    spank.run(f"srun -N2 --rankrun {REACH}")
    assert_world(box.workers(), 1, 1)
    assert values(box.workers(), "VIA") == ["site"] * 2
    spank.run("srun -N2 --rankrun=--dry-run true").prints(
        r"^coordinator .* ports( 2100\d){8} ", "^interface +10.77.0.0/24 ")


@pytest.mark.parametrize("arguments, included", [
    ("", False), ("ports=31000-31099", False), ("ports=31000-31099", True)])
def test_rankctl_finds_the_run_from_the_login_host(box, spank, arguments, included):
    spank.configure(arguments)
    if included:
        stack = spank.cluster.dir / "plugstack.conf"
        stack.rename(stack.with_name("rankrun.stack"))
        stack.write_text("include *.stack\n")
    spank.start("srun -N2 --rankrun python3 puppet.py")
    job = box.workers(2)[0]["SLURM_JOB_ID"]
    spank.run(f"rankctl status --job {job}").prints(rf"{job}\.0", r"node(1|\[1-2\])")


def test_a_step_with_a_terminal(box, spank):
    step = f"srun -N2 --pty --rankrun {REACH}"
    spank.run(["script", "--quiet", "--return", "--command", step, "/dev/null"])
    assert_world(box.workers(), 1, 1)
