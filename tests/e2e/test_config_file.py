"""A config as people write it gives the plan of the clean one."""

import json

import pytest

from harness.plan import dry_run


def plan_of(box, config, flags="", **options):
    (box / "c.yaml").write_bytes(config if isinstance(config, bytes) else config.encode())
    plan = dry_run(box, f"--config c.yaml --rdzv-id 1 {flags} record.py", **options)
    return {name: row.value for name, row in plan.items()}


CLEAN = """\
models:
  - gpu: multi
    num_gpus: 4
launch:
  max_restarts: 3
  role: café
  no_probe: true
  rdzv_backend: c10d
  env:
    LEVEL: 2
"""
WRITTEN = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "comments": "# A job\n" + CLEAN.replace("\n", "  # why:\xa0so\n\n"),
    "document marks": f"---\n{CLEAN}---\n",
    "quoted numbers": CLEAN.replace("3", "'3'").replace("4", '"4"'),
    "letter case": CLEAN.replace("multi", "Multi").replace("true", "YES").replace("c10d", "C10D"),
    "empty values": CLEAN + "  nnodes:\n  log_dir: ~\n  tee: null\n  report: ''\n  command:\n"
                            "  spares: \"\"\n  standalone: \n  preload: []\n",
    "dashes": CLEAN.replace("_", "-"),
    "flow style": "{models: [{gpu: multi, num_gpus: 4}], launch: {max_restarts: 3, role: café,\n"
                  "  no_probe: on, rdzv_backend: c10d, env: {LEVEL: 2}}}",
    "JSON": json.dumps({"models": [{"gpu": "multi", "num_gpus": 4}], "launch": {
        "max_restarts": 3, "role": "café", "no_probe": True, "rdzv_backend": "c10d",
        "log_dir": None, "env": {"LEVEL": 2}}}, indent="\t"),
    "anchors and merges": """\
count: &count 3
gpus: &gpus {gpu: multi, num_gpus: 8}
first: &first {role: café, max_restarts: 9}
second: &second {role: tea, no_probe: true, rdzv_backend: c10d}
models: [{<<: *gpus, num_gpus: 4}]
launch: {<<: [*first, *second], max_restarts: *count, env: {<<: {LEVEL: 1}, LEVEL: 2}}
""",
    "the trainer's part": CLEAN + """\
optimizer: !!python/object/apply:torch.optim.SGD {lr: !ref <rate>}
owner: &owner {parent: *owner, parent: again, [1, 2]: "\\0"}
prompt: |
  Question:\xa0${text}
""",
}


@pytest.mark.parametrize("way", WRITTEN)
def test_the_way_of_writing_makes_no_difference(box, way):
    plan = plan_of(box, WRITTEN[way])
    assert plan == plan_of(box, CLEAN)
    assert [plan[key] for key in ("nproc_per_node", "max_restarts", "role", "no_probe", "env")] == [
        "4", "3", "café", "true", "LEVEL=2"]


@pytest.mark.parametrize("model, workers", [
    ("gpu: '', num_gpus: 2", "2"), ("gpu: , num_gpus: ''", "1")])
def test_an_empty_value_of_a_model_is_unset(box, model, workers):
    assert plan_of(box, f"models: [{{{model}}}]")["nproc_per_node"] == workers


def test_a_row_of_nines_means_unlimited(box):
    config = "launch: {max_restarts: 99999999999, rdzv_conf: {join_timeout: 9999999999}}"
    assert plan_of(box, config)["join_timeout"] == "8760h"
    box.run("rankrun --config c.yaml --node-timeout inf --hang-timeout inf --rdzv-endpoint "
            f"{box.start_daemon().endpoint} record.py")
    assert box.workers(1)[0]["TORCHELASTIC_MAX_RESTARTS"] == str(2**31 - 1)


def test_the_daemon_reads_its_file_as_it_was_saved(box):
    config = "auth: None\r\nmetrics: no\r\ntoken-file: false\r\nmax-members-per-run: '1' # few"
    (box / "d.yaml").write_bytes(config.encode("utf-16"))
    daemon = box.start_daemon("--config d.yaml")
    assert len(box.listening_ports()) == 1
    box.run(f"rankrun --nnodes 2 --rdzv-endpoint {daemon.endpoint} --no-auth record.py",
            code=125).says("max_members_per_run")


@pytest.mark.parametrize("config, complaint", [
    ("auth: none\nmax_runs: 0", "d.yaml:2: .*max_runs"),
    ("auth: none\nlisten: [a]", "d.yaml:2: .*listen"),
    ("auth: none\nmax_run: 1", "d.yaml:2: .*max_run.*max_runs"),
    ("max_runs: 1\nmax-runs: 2", "d.yaml:2: max_runs is given twice"),
    ("&a\n<<: *a", "d.yaml:1: .*circle"),
])
def test_the_daemon_names_what_is_wrong_in_its_file(box, config, complaint):
    box.write("d.yaml", config)
    box.run("rendezvousd --listen 127.0.0.1:0 --config d.yaml", code=2).says(complaint)


@pytest.mark.parametrize("saved", ["sesame\n", "\ufeffsesame\r\n", " sesame \n\n"], ids=ascii)
def test_a_token_is_the_same_however_it_was_saved(box, saved):
    daemon = box.start_daemon(env={"RANKRUN_TOKEN": "sesame"})
    box.write("token", saved).chmod(0o600)
    box.run(f"rankrun --token-file token --rdzv-endpoint {daemon.endpoint} record.py")


@pytest.mark.parametrize("word", ["false", "No", "0", "OFF", "'false'"])
def test_false_turns_a_mode_off(box, word):
    keys = ["xgboost", "stragglers", "hang_warn", "hang_timeout"]
    plan = plan_of(box, "launch:\n" + "".join(f"  {key}: {word}\n" for key in keys))
    assert [plan[key] for key in keys] == ["off"] * 4


@pytest.mark.parametrize("word, served", [("false", False), ("0", False), ("Yes", True)])
def test_xgboost_is_served_only_if_true(box, word, served):
    box.write("c.yaml", f"launch:\n  xgboost: {word}\n")
    launcher = box.run("rankrun --config c.yaml --no-python env")
    assert ("DMLC_TRACKER_PORT=" in launcher.out) == served


def test_false_leaves_out_what_has_no_default(box):
    keys = ["preload", "report", "log_dir", "shards", "shard_dir", "token_file", "interface",
            "numa_binding", "checkpoint_signal", "tee", "rdzv_endpoint"]
    config = "launch:\n" + "".join(f"  {key}: false\n" for key in keys)
    assert plan_of(box, config) == plan_of(box, "launch: {}")
    assert plan_of(box, "launch: {report: 'no'}")["report"] == "no"
    assert plan_of(box, config, "--preload json")["preload"] == "json"


def test_false_also_declines_a_sites_flag(box):
    site = {"SLURM_RANKRUN_SITE_FLAGS": "--preload json"}
    assert plan_of(box, "launch: {}", env=site)["preload"] == "json"
    assert "preload" not in plan_of(box, "launch: {preload: no}", env=site)


@pytest.mark.parametrize("key, written, value", [
    ("preload", "[json, os.path]", "json,os.path"),
    ("preload", "\n    - json\n    - os.path", "json,os.path"),
    ("signals_to_handle", "[SIGTERM, SIGUSR1]", "SIGTERM,SIGUSR1"),
    ("local_ranks_filter", "[0, 2]", "0,2"),
    ("duplicate_stdout_filters", "['a,b', c]", "a,,b,c"),
    ("duplicate_stderr_filters", "[a, b]", "a,b"),
    ("tee", "['0:1', '1:3']", "0:1,1:3"),
    ("redirects", "{0: 1, 1: 3}", "0:1,1:3"),
    ("rdzv_conf", "[join_timeout=5]", "join_timeout=5"),
    ("rdzv_conf", "{join_timeout: 5, is_host: true}", "join_timeout=5,is_host=true"),
])
def test_a_list_stands_for_commas(box, key, written, value):
    assert plan_of(box, f"launch:\n  {key}: {written}\n")[key] == value


def test_a_key_replaces_a_merged_one_even_with_nothing(box):
    plan = plan_of(box, "base: &base {preload: json, max_restarts: 3, role: a, nnodes: x}\n"
                        "launch: {<<: *base, preload: false, max_restarts: ~, nnodes: 1}\n")
    assert (plan.get("preload"), plan["max_restarts"], plan["role"]) == (None, "0", "a")


JOB = {"SLURM_JOB_NAME": "my 'run' $$ ${local_rank} ${HOME}", "SLURM_ARRAY_TASK_ID": "7"}


@pytest.mark.parametrize("join", [json.dumps, " ".join], ids=["list", "text"])
def test_a_command_gets_only_the_variables_that_name_the_job(box, join):
    words = {
        "name=${SLURM_JOB_NAME}": "name=" + JOB["SLURM_JOB_NAME"],
        "$SLURM_ARRAY_TASK_ID/${local_rank}": "7/0",
        "$local_rank${SLURM_ARRAY_TASK_ID}": "07",
        "$${SLURM_JOB_NAME}": "${SLURM_JOB_NAME}",
        "${HOME},$HOME,${paths.out},${oc.env:X}": "${HOME},$HOME,${paths.out},${oc.env:X}",
    }
    box.write("c.yaml", f"launch:\n  command: {join(['record.py', *words])}\n")
    box.run("rankrun --config c.yaml", env=JOB)
    assert box.workers(1)[0].args == list(words.values())


def test_a_program_may_be_named_after_the_job(box):
    box.write(JOB["SLURM_JOB_NAME"], "#!/bin/sh\necho found\n")
    box.write("c.yaml", "launch:\n  no_python: true\n  command: ./${SLURM_JOB_NAME}\n")
    assert box.run("rankrun --config c.yaml", env=JOB).out == "found\n"


@pytest.mark.parametrize("shell", ["sh -c", "env /bin/bash -o pipefail -ec"])
def test_a_shell_expands_its_own_script(box, shell):
    box.write("c.yaml", f"""launch:
  no_python: true
  tee: 1
  log_line_prefix_template: '${{rank}}> '
  command: {shell} 'echo "${{SLURM_JOB_NAME}}${{SLURM_JOB_ID}}" $0' $SLURM_ARRAY_TASK_ID
""")
    assert box.run("rankrun --config c.yaml", env=JOB).out == f"0> {JOB['SLURM_JOB_NAME']} 7\n"


@pytest.mark.parametrize("inner, value", [
    ("c.yaml", "a+c"), ("c.yaml --nproc-per-node 1", "a+c"), ("d.yaml", "a+c+d")])
def test_a_workers_own_rankrun_does_not_apply_the_same_env_again(box, inner, value):
    for name in "cd":
        box.write(f"{name}.yaml", f"launch:\n  env:\n    GROWS: ${{GROWS}}+{name}\n")
    box.run(f"rankrun --config c.yaml --no-python rankrun --config {inner} record.py",
            env={"GROWS": "a"})
    assert box.workers(1)[0]["GROWS"] == value
