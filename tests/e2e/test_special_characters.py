"""Run ids, host names, roles and exceptions stay text wherever they are shown."""

import json
import os
import re
import subprocess

from harness.nodes import all_exit
from harness.stalls import status_when
from test_daemon_service import fetch, need

ODD = "../\"'\\\n\x1b[2J\x9b%s%n{}${rank}é" + os.fsdecode(b"\xff")
IN_JSON = "../\"'\\\n\x1b[2J\x9b%s%n{}${rank}é\\xff"
ON_SCREEN = "../\"'\\\\x0a\\x1b[2J\\xc2\\x9b%s%n{}${rank}é\\xff"
RAISER = """import os
raise ValueError("before\\0" * int(os.environ["NULS"]) + os.environ["TORCHELASTIC_RUN_ID"])
"""


def start(box, *arguments, **env):
    """Slurm's name for the node needs no root, and may be as odd as a host's."""
    return box.start(["rankrun", "--rdzv-id", ODD, "--role", ODD, *arguments],
                     env={"SLURM_JOB_ID": "7", "SLURMD_NODENAME": ODD, **env})


def assert_harmless(text):
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\udc80-\udcff]", text), ascii(text)


def test_a_failure_in_the_report_the_events_and_the_timeline(box):
    box.write("raiser.py", RAISER)
    launcher = start(box, "--report", "r.json", "--log-dir", "logs", "--redirects", "3",
                     "--event-log-handler", "console", "--verbose", "raiser.py", NULS="0").exits(1)
    assert_harmless(launcher.err)
    assert f"rank 0 ({ON_SCREEN}, local rank 0)" in launcher.err
    logged = [json.loads(line)["metadata"] for line in launcher.err.splitlines()
              if not line.startswith("rankrun: ")]
    assert {(event["run_id"], event["role"]) for event in logged} == {(IN_JSON, IN_JSON)}

    report = box.json("r.json")
    assert (report["run_id"], report["cause"]["node"]) == (IN_JSON, IN_JSON)
    assert report["cause"]["message"].startswith(f"ValueError: {ODD[:-1]}")

    path, = box.dir.glob("logs/*/events.jsonl")
    events = [json.loads(line) for line in path.read_text().split("\n")[:-1]]
    assert {(event["run_id"], event["node"]) for event in events} == {(IN_JSON, IN_JSON)}
    assert report["cause"] in [event.get("cause") for event in events]
    trace = json.loads(box.run("rankctl timeline logs").out)["traceEvents"]
    assert f"failure: rank 0 ({IN_JSON})" in [event["name"] for event in trace]


def test_a_nul_in_an_exception_loses_nothing(box):
    box.write("raiser.py", RAISER)
    start(box, "--report", "r.json", "raiser.py", NULS="1").exits(1)
    assert re.match(r"(?s)ValueError: before.*%s%n", box.json("r.json")["cause"]["message"])


def test_a_run_in_rankctl_the_metrics_and_the_daemons_log(box):
    daemon = box.start_daemon("--metrics 127.0.0.1:0 --verbose")
    where = f"--endpoint {daemon.endpoint}"
    launcher = start(box, "--rdzv-endpoint", daemon.endpoint, "puppet.py", "progress")
    status = status_when(box, lambda status: status["step"], where)
    assert (status["run_id"], status["members"][0]["node"]) == (IN_JSON, IN_JSON)
    for command in "list", "status", "stacks":
        shown = box.run(f"rankctl {command} {where}").out
        assert_harmless(shown)
        assert ON_SCREEN in shown
    stacks = box.run(["rankctl", "stacks", "--json", "--run", ODD, *where.split()])
    assert json.loads(stacks.out)["groups"][0]["nodes"] == IN_JSON

    metrics = fetch(daemon, "/metrics")
    label = json.dumps(ON_SCREEN, ensure_ascii=False)
    assert f'rendezvousd_rank_step{{run={label},rank="0",node={label}}} 1\n' in metrics
    subprocess.run([need("promtool"), "check", "metrics"], input=metrics, text=True, check=True)

    box.workers(1)[0].order("exit:0")
    all_exit([launcher], 0)
    daemon.says(re.escape(f"run {ON_SCREEN} is over"))
    assert_harmless(daemon.err)


def test_a_dry_run_and_an_error_message(box):
    plan = start(box, "--dry-run", "record.py").exits(0).out
    complaint = start(box, "--nnodes", ODD, "record.py").exits(2).err
    assert_harmless(plan + complaint)
    assert ON_SCREEN in plan and ON_SCREEN in complaint


def test_the_log_folder_and_the_prefix_of_lines(box):
    launcher = start(box, "--log-dir", "logs", "--tee", "1", "--no-python", "echo", "hi").exits(0)
    assert launcher.out == f"[{ON_SCREEN}0]:hi\n"
    folder, = (box / "logs").iterdir()
    assert folder.name[:-9] == ON_SCREEN.replace("/", "_")
    assert (folder / "attempt_0/0/stdout.log").read_text() == "hi\n"


def test_a_long_run_id_is_cut_between_characters(box):
    box.run(f"rankrun --rdzv-id {'€' * 300} --log-dir logs record.py")
    assert [folder.name[:-9] for folder in (box / "logs").iterdir()] == ["€" * 66]
