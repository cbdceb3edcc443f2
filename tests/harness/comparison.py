"""Runs workers/observe.py under a launcher, and keeps what a user could notice."""

import json
import re
import shutil
from dataclasses import dataclass, field

from .ports import free_port
from .pytorch import TORCH_TIMEOUT_SECS

# Set by importing torch into the agent, not by any choice of torchrun's.
AGENT_SIDE_EFFECTS = ("KMP_", "TORCHINDUCTOR_CACHE_DIR")
# Set by any program that coverage.sh has built.
COVERAGE_VARIABLE = "__LLVM_PROFILE_RT_INIT_ONCE"
RANDOM_RUN_ID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{8,}"


@dataclass
class Case:
    """One command line for each node. PORT stands for a free port."""

    nodes: list
    env: dict = field(default_factory=dict)
    # Variables that are free to differ, because the launcher chooses them.
    chosen: tuple = ("MASTER_ADDR", "MASTER_PORT")


def without_random_parts(path):
    path = re.sub(rf"(?<=/)({RANDOM_RUN_ID})(?=_\w{{8}}/)", "RUN", path)
    return re.sub(r"_\w{8}/(?=attempt_)", "_RANDOM/", path)


def comparable_env(env, case):
    env = {name: value for name, value in env.items()
           if not name.startswith(("RANKRUN_", COVERAGE_VARIABLE, *AGENT_SIDE_EFFECTS))}
    for name in case.chosen:
        env[name] = bool(env[name])
    if re.fullmatch(RANDOM_RUN_ID, env["TORCHELASTIC_RUN_ID"]):
        env["TORCHELASTIC_RUN_ID"] = "RUN"
    error_file = without_random_parts(env["TORCHELASTIC_ERROR_FILE"])
    # Without --log-dir each launcher arranges its temporary files in its own way.
    if error_file.startswith(env["TMPDIR"]) and error_file.endswith("error.json"):
        error_file = "TMPDIR"
    env["TORCHELASTIC_ERROR_FILE"] = error_file
    return env


def worker_lines(text):
    return sorted(line for line in text.splitlines()
                  if re.search(r"worker \d+ (out|err): ", line))


def take_workers(box, case):
    workers = {}
    for path in sorted(box.dir.glob("observed.*.json")):
        workers[path.name] = json.loads(path.read_text())
        workers[path.name]["env"] = comparable_env(workers[path.name]["env"], case)
        path.unlink()
    return workers


def take_logs(box):
    logs = sorted(
        (without_random_parts(str(path)), sorted(path.read_text().splitlines()))
        for path in box.dir.glob("logs/**/*")
        if path.is_file() and path.name != "events.jsonl")
    shutil.rmtree(box / "logs", ignore_errors=True)
    return logs


def observe(box, launcher, case, port):
    launchers = [box.start(f"{launcher} {node.replace('PORT', port)}", env=case.env)
                 for node in case.nodes]
    for process in launchers:
        process.exits(0, TORCH_TIMEOUT_SECS)
    return {
        "workers": take_workers(box, case),
        "stdout": [worker_lines(process.out) for process in launchers],
        "stderr": [worker_lines(process.err) for process in launchers],
        "logs": take_logs(box),
    }


def assert_same_behaviour(box, case, reference="torchrun", ours="rankrun"):
    port = str(free_port())
    expected = observe(box, reference, case, port)
    assert expected["workers"], "the case starts no worker"
    actual = observe(box, ours, case, port)
    assert actual["workers"].keys() == expected["workers"].keys()
    for name, theirs in expected.pop("workers").items():
        assert actual["workers"][name].pop("env") == theirs.pop("env")
        assert actual["workers"][name] == theirs
    for part in expected:
        assert actual[part] == expected[part], part
