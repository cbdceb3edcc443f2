"""The script that --submit writes, and the configs that it refuses."""

import pytest

from harness.nodes import step_variables


def script_of(box, launch, flags="", **options):
    box.write("job.yaml", f"launch: {launch}")
    return box.run(f"rankrun --submit --dry-run --config job.yaml {flags}", **options)


def directives(answer):
    return {line.removeprefix("#SBATCH ") for line in answer.out.splitlines()[1:-1]}


@pytest.mark.parametrize("launch, expected", [
    ("sbatch: {gpus_per_node: 8, --exclusive: yes, hold: no, mail-type: [END, FAIL], qos: }",
     {"--gpus-per-node=8", "--exclusive", "--mail-type=END,FAIL"}),
    ("nnodes: 4, spares: 1", {"--nodes=5", "--no-kill"}),
    ("nnodes: '2:4', sbatch: {no-kill: false}", {"--nodes=2-4"}),
    ("nnodes: '2:4', sbatch: {nodes: 3}", {"--nodes=3", "--no-kill"}),
    ("requeue: true", {"--requeue", "--open-mode=append"}),
    ("requeue: true, sbatch: {open-mode: truncate}", {"--requeue", "--open-mode=truncate"}),
    ("sbatch: {requeue: false, comment: on}", {"--no-requeue", "--comment=on"}),
])
def test_the_script_has_the_keys_and_what_the_flags_need(box, launch, expected):
    answer = script_of(box, f"{{command: train.py, {launch}}}")
    assert directives(answer) == {"--job-name=train.py", *expected}


def test_the_script_repeats_the_flags_and_the_variables(box):
    answer = script_of(box, "{sbatch: {}}", "--report 'r %j.json' -m train --submit",
                       env={"PET_MAX_RESTARTS": "3"})
    assert answer.out.splitlines()[-1].split(" ", 2)[2] == (
        f"--max-restarts=3 --module '--report=r %j.json' --config={box / 'job.yaml'} "
        "-- train --submit")


@pytest.mark.parametrize("launch, complaint", [
    ("sbatch: [--nodes=2]", "must be a mapping"),
    ("sbatch: {N: 2}", "bad key 'N'"),
    ("sbatch: {'time=1': 2}", "bad key"),
    ('sbatch: {comment: "a\\nrm -r ~"}', "one line"),
    ("sbatch: {comment: {a: b}}", "one line"),
    ("sbatch: {exclusive: }", "true or false"),
    ("sbatch: {output: '${HOME}/o.txt'}", "neither ~ nor variables in output"),
    ("sbatch: {chdir: ~/project}", "neither ~ nor variables in chdir"),
    ("sbatch: {wrap: ls}", "wrap cannot be given"),
    ("sbatch: {job-name: a, job_name: b}", "job.name"),
    ("submit: true", "give --submit"),
])
def test_a_bad_key_is_refused_with_its_line(box, launch, complaint):
    script_of(box, f"{{command: train.py, {launch}}}", code=2).says(f"job.yaml:1: .*{complaint}")


def test_a_size_that_cannot_fit_is_refused_before_the_queue(box):
    launch = "{command: train.py, sbatch: {nodes: 2}}"
    script_of(box, launch, "--nnodes 3", code=2).says("nnodes is 3 .* under sbatch is 2")
    script_of(box, launch, "--spares 2", code=2).says("too many for the 2 nodes")


def test_a_slip_of_indentation_gets_a_warning(box):
    script_of(box, "{command: train.py}\nsbatch: {nodes: 2}").says("warning: .* no sbatch key")


def test_a_missing_folder_for_the_output_gets_a_warning(box):
    launch = "{command: train.py, sbatch: {output: 'out/%j.txt'}}"
    script_of(box, launch).says("warning: the folder out/ of the job's output is not here")
    (box / "out").mkdir()
    assert not script_of(box, launch).err


def test_a_config_for_a_job_trains_only_in_one(box):
    box.write("job.yaml", "launch:\n  command: record.py\n  sbatch: {nodes: 1}\n")
    box.run("rankrun --config job.yaml", code=2).says("job.yaml:3: .*add --submit")
    assert not box.workers()
    box.run("rankrun --config job.yaml", env=step_variables(0, 1, "localhost"))
    assert len(box.workers()) == 1


def test_a_host_without_sbatch_is_named(box, prefix):
    box.run(f"env PATH=/nowhere {prefix}/bin/rankrun --submit train.py", code=127).says(
        "warning: .*train.py, which is not here", "cannot run sbatch")
