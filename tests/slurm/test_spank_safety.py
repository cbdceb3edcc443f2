"""The plugin does no harm. After each test, its fixture checks the nodes."""

import re
import shutil

import pytest

from harness.comparison import COVERAGE_VARIABLE
from harness.isolation import USER_ID, admin
from harness.programs import build_library
from harness.sandbox import SOURCE
from harness.workers import assert_world, values

RECORD = "/usr/bin/python3 record.py"
OPTION_VARIABLE = "_SLURM_SPANK_OPTION_rankrun_rankrun"
BAD_VALUES = {
    "--max-restrats=3": "did you mean --max-restarts",
    "--nproc-per-node=0": "bad value '0'",
    "--nnodes": "needs a value",
    "on": "expected env, off",
    "--quiet train.py": "'train.py' is not a flag",
    "--role 'open": "quote",
    "-m": "python -m",
    "--help": "run rankrun --help",
    "--%s%n%s": "unknown flag --%s%n%s",
    "--role=" + "x" * 20000: "longer than",
}


@pytest.mark.parametrize("option", ["", "--rankrun=off"])
def test_the_plugin_changes_nothing_if_unused(box, spank, option):
    def task():
        box.forget_workers()
        spank.run(f"srun -w node1 {option} {RECORD} a")
        worker, = box.workers()
        return worker.args, {name for name in worker.env
                             if "SPANK_OPTION" not in name and name != COVERAGE_VARIABLE}

    spank.configure("ports=21000-21009 interface=eth0 flags=--quiet")
    with_plugin = task()
    (spank.cluster.dir / "plugstack.conf").write_text("")
    option = ""
    assert with_plugin == task()


@pytest.mark.parametrize("command", ["srun {} true", "sbatch {} --wrap=true", "salloc {} true"])
def test_a_bad_value_is_refused_before_there_is_a_job(spank, command):
    before = spank.last_job()
    for value, complaint in BAD_VALUES.items():
        words = [word.format(f"--rankrun={value}") for word in command.split()]
        spank.run(words, code=1).says(f"spank_rankrun: .*{re.escape(complaint)}")
    assert spank.last_job() == before


def test_a_bad_value_in_the_scripts_header_is_refused(box, spank):
    box.write("job.sh", "#!/bin/sh\n#SBATCH --rankrun=--bogus\n")
    spank.run("sbatch job.sh", code=1).says("unknown flag --bogus")


@pytest.mark.parametrize("argument", [
    "colour=blue", "ports=2009-2001", "ports=80-90", "launcher=",
    "interface=10.0.0.0/99", "flags=--bogus",
    "flags=--config=site.yaml"])
def test_a_bad_plugstack_conf_stops_only_those_who_use_the_plugin(spank, argument):
    spank.configure(argument)
    spank.run("srun --rankrun true", code=1).says("spank_rankrun: plugstack.conf: ")
    spank.batch("-N1", "srun true")


def test_a_plugstack_conf_that_goes_bad_while_the_job_waits(box, spank):
    job = spank.run("sbatch --parsable --hold --rankrun -o out --wrap 'srun true; touch end'")
    spank.configure("colour=blue")
    spank.run(f"scontrol release {job.out}")
    box.wait_for_file("end")
    assert "colour=blue" in (box / "out").read_text()


def test_the_plugin_wraps_once_if_listed_twice(spank):
    spank.configure(after=[spank.plugin])
    job = spank.batch("-N1 --gpus-per-node=2", "srun --rankrun printenv WORLD_SIZE")
    assert job.out == "2\n2\n"


def test_a_missing_program(spank):
    spank.run("srun -N2 --rankrun no-such-program", code=127).says("no-such-program: not found")
    spank.batch("-N2 --rankrun", "srun no-such-program", code=127)


def test_a_missing_launcher(spank):
    spank.configure("launcher=/nowhere/rankrun")
    spank.run("srun -N2 --rankrun true", code=2).says("/nowhere/rankrun: No such file")
    spank.batch("-N2 --rankrun", "srun true", code=2)


def test_an_empty_command(spank):
    assert spank.start(["srun", "--rankrun", ""]).wait() != 0


@pytest.mark.parametrize("value, code", [("--bogus", 2), ("-m", 2), ("env", 0), ("", 0)])
def test_a_value_that_srun_never_checked(box, spank, value, code):
    spank.run(["srun", "-N2", f"--export=ALL,{OPTION_VARIABLE}={value}", *RECORD.split()],
              code=code)
    assert values(box.workers(), "RANK") == ([] if code else ["0", "1"])


def test_bad_variables_fail_only_the_task(spank):
    step = spank.run("srun -N2 --rankrun=env true", code=1, env={"SLURM_RANKRUN_PORTS": "x"})
    step.says("bad value 'x' for SLURM_RANKRUN_PORTS")


@pytest.mark.parametrize("failing, complaint", [
    ("void *open_memstream(void) { return 0; }", "out of memory"),
    ("int getentropy(void) { return -1; }", "cannot make a token"),
])
def test_srun_survives_a_failing_c_library(box, spank, failing, complaint):
    library = build_library(box.write("failing.c", failing), box.dir)
    step = spank.run(f"env LD_PRELOAD={library} srun --rankrun true", code=1)
    # Slurm's own words show that the hook returned.
    step.says(f"spank_rankrun: {complaint}", "init_post_opt")


def test_the_users_launcher_runs_as_the_user(box, spank):
    launcher = box.write("mine", "#!/bin/sh -p\ngrep ^Uid: /proc/self/status\n")
    step = spank.run("srun --rankrun true", env={"SLURM_RANKRUN_LAUNCHER": str(launcher)})
    assert step.out.split() == ["Uid:", *[str(USER_ID)] * 4]


def test_the_task_prolog_still_runs(box, spank):
    prolog = box.write("prolog.sh", "#!/bin/sh\necho export FROM_PROLOG=yes\n")
    spank.run(f"srun -N2 --gpus-per-node=2 --task-prolog={prolog} --rankrun {RECORD}")
    assert values(box.workers(), "FROM_PROLOG") == ["yes"] * 4


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("step", [
    "-N2 --gpus-per-node=2 /mnt/train",
    "-w node2 --gpus-per-node=2 /mnt/train : -w node1 --gpus-per-node=2 /mnt/train",
], ids=["plain", "heterogeneous"])
def test_another_plugin_enters_a_container(box, spank, prefix, place, step):
    container = build_library(SOURCE / "tests/slurm/spank_container.c", box.dir.parent)
    image = box.write("image/train", f"#!/bin/sh\nexec {RECORD}\n").parent
    shutil.copy(prefix / "bin/rankrun", image)
    no_munge = box.write("empty/.keep", "").parent
    spank.configure("launcher=/mnt/rankrun",
                    **{place: [f"{container} {image}:/mnt {no_munge}:/run/munge"]})
    spank.run(f"srun --rankrun {step}", env={"IN_CONTAINER": "1"})
    assert_world(box.workers(), 2, 2)


def test_a_launcher_without_a_path_is_sought_on_the_jobs_path(box, spank):
    spank.configure("launcher=rankrun")
    spank.run(f"srun --gpus-per-node=2 --rankrun {RECORD}")
    assert_world(box.workers(), 2)


def test_a_cancelled_step_leaves_no_process(box, spank):
    step = spank.start("srun -N2 --gpus-per-node=2 --rankrun python3 puppet.py")
    spank.run(f"scancel {box.workers(4)[0]['SLURM_JOB_ID']}")
    step.wait()
    box.assert_no_process_left()


def symbols(plugin, which):
    table = admin("nm", "--dynamic", which, "--format=just-symbols", plugin)
    return set(table.split())


def test_the_plugin_exports_only_what_slurm_looks_up(plugin):
    hooks = "init", "init_post_opt", "local_user_init", "task_init"
    assert symbols(plugin, "--defined-only") == {
        "plugin_name", "plugin_type", "plugin_version", "spank_plugin_version",
        *(f"slurm_spank_{hook}" for hook in hooks)}


def test_the_plugin_needs_only_slurm_and_libc_and_starts_no_process(plugin):
    needed = symbols(plugin, "--undefined-only")
    assert [name for name in needed
            if not re.search(r"@GLIBC|^(slurm_|spank_|_ITM_|__gmon)", name)] == []
    assert [name for name in needed if re.match("v?fork|exec|posix_spawn|system|popen", name)] == []
    assert re.findall(r"NEEDED +(?!ld-)(\S+)", admin("objdump", "-p", plugin)) == ["libc.so.6"]
