"""Runs each command of docs/tutorial.md on the login host, and compares what it prints."""

import re

from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.sandbox import SOURCE
from harness.waiting import wait_until

# These only look at a job, and a reader repeats them until the job has got that far.
REPEATED = ("rankctl status", "cat slurm-")
# Each command has a new shell, so this carries the folder, $job and $? over to the next.
SHELL = """exec 2>&1; . {state}
(exit $status); {command}
status=$?; {{ declare -p job status 2>/dev/null; echo "cd '$PWD'"; }} >{state}"""


def read_commands():
    """Returns each command with a pattern for its output, in which ... is any text."""
    page = (SOURCE / "docs/tutorial.md").read_text()
    session = "".join(re.findall(r"^```console\n(.*?)^```", page, re.M | re.S))
    for command, output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.M):
        lines = (r"(?:.*\n)*" if line == "..." else
                 ".*".join(map(re.escape, line.split("..."))) + "\n"
                 for line in output.splitlines())
        yield command, re.compile("".join(lines))


def test_the_tutorial(box, slurm, new_torch):
    state = box.write("state", "status=0\n")

    def run(command):
        script = SHELL.format(command=command, state=state)
        shell = slurm.start(["bash", "-c", script])
        shell.wait(TORCH_TIMEOUT_SECS)
        box.drop_transcript(shell)
        return shell.out

    def start_requeued_job_early():
        slurm.cluster.login.admin("""
            squeue --noheader --states=PENDING --format='%i %S' | while read -r job start; do
                [ "$(date -d "$start" +%s || echo 0)" -lt $(($(date +%s) + 10)) ] ||
                    scontrol update job "$job" StartTime=now+2
            done 2>/dev/null""")

    commands = list(read_commands())
    assert len(commands) > 10
    for command, pattern in commands:
        if command.startswith(REPEATED):
            wait_until(lambda: start_requeued_job_early() or pattern.fullmatch(run(command)),
                       f"the output of {command}", 2 * TORCH_TIMEOUT_SECS, poll=2)
        else:
            output = run(command)
            assert pattern.fullmatch(output), f"{command} printed:\n{output}"

    first, second = re.findall(r"starting at step (\d+)", run("cat slurm-$job.out"))
    assert first == "0" and f"saved step {second}\n" in run("cat slurm-$job.out")
    wait_until(lambda: "JobState=CANCELLED" in run("scontrol show job $job"), "the cancellation")
