"""Bad input exits 2 before anything starts, and says what and where."""

import pytest

from harness.nodes import step_variables


def assert_refused(box, arguments, *facts, env=None):
    launcher = box.run(f"rankrun {arguments}", code=2, env=env)
    message = "\n".join(launcher.messages)
    assert [fact for fact in facts if fact not in message] == [], launcher.err
    assert not box.workers()
    assert not list(box.tmp.iterdir())


@pytest.mark.parametrize("flag, value, accepted", [
    ("--nnodes", "0", "MIN:MAX"),
    ("--nnodes", "3:2", "MIN:MAX"),
    ("--nnodes", "1:2:3", "MIN:MAX"),
    ("--nproc-per-node", "0", "cpu"),
    ("--nproc-per-node", "-1", "cpu"),
    ("--nproc-per-node", "4x", "cpu"),
    ("--nproc-per-node", "99999999999999999999", "cpu"),
    ("--rdzv-backend", "zookeeper", "c10d"),
    ("--rdzv-endpoint", "localhost:65536", ""),
    ("--rdzv-endpoint", "[::1", ""),
    ("--rdzv-conf", "join_timeout", "="),
    ("--node-rank", "first", ""),
    ("--master-port", "65536", "65535"),
    ("--max-restarts", "-1", ""),
    ("--monitor-interval", "0", ""),
    ("--start-method", "clone", "forkserver"),
    ("--redirects", "4", "3"),
    ("--tee", "0:9", "3"),
    ("--local-ranks-filter", "0,x", ""),
    ("--signals-to-handle", "SIGNOPE", "SIGTERM"),
    ("--shutdown-timeout", "soon", ""),
    ("--numa-binding", "far", "core-complex"),
    ("--event-log-handler", "syslog", "console"),
    ("--logs-specs", "my_plugin", "default"),
    ("--print-completion", "fish", "zsh"),
    ("--join-timeout", "5x", "30s"),
    ("--node-timeout", "-3", "30s"),
    ("--interface", "10.0.0.0/99", ""),
    ("--token-file", "absent.token", ""),
])
def test_a_bad_value(box, flag, value, accepted):
    assert_refused(box, f"{flag}={value} record.py", flag, value, accepted)


@pytest.mark.parametrize("arguments, facts", [
    ("--frobnicate record.py", ["--frobnicate"]),
    ("--nproc 2 record.py", ["--nproc", "--nproc-per-node"]),
    ("--nproc-per_node 2 record.py", ["--nproc-per_node"]),
    ("--dry record.py", ["--dry"]),
    ("--standalone=1 record.py", ["--standalone"]),
    ("--nnodes", ["--nnodes"]),
    ("--nnodes 1", ["script"]),
    ("--no-python -m record", ["--no-python"]),
    ("--use-env record.py", ["--use-env"]),
    ("--legacy-launch --no-python true", ["--use-env"]),
    ("--nnodes 2 --node-rank 5 record.py", ["--node-rank", "5", "2"]),
    ("--nnodes 2 --rdzv-endpoint localhost record.py", ["--rdzv-endpoint", "port"]),
    ("--rdzv-backend c10d --rdzv-conf is_host=maybe record.py", ["is_host", "maybe"]),
    ("--standalone --rdzv-conf read_timeout=soon record.py", ["read_timeout", "soon"]),
    ("--rdzv-conf join_timeout=soon record.py", ["--rdzv-conf", "join_timeout", "soon"]),
    ("--nnodes 2 --rdzv-conf timeout=soon record.py", ["--rdzv-conf", "timeout", "soon"]),
    ("--rdzv-backend etcd record.py", ["etcd", "c10d"]),
    ("--rdzv-backend etcd-v2 record.py", ["etcd-v2", "c10d"]),
    ("--config absent.yaml record.py", ["absent.yaml"]),
    ("--rdzv-backend c10d --rdzv-conf store_type=file record.py", ["store_type", "HOST:PORT"]),
    ("--rdzv-backend c10d --rdzv-endpoint /tmp/store record.py", ["/tmp/store", "HOST:PORT"]),
    ("--interface ib7 record.py", ["ib7", "--interface"]),
    ("--report . record.py", ["--report", "folder"]),
])
def test_a_bad_command_line(box, arguments, facts):
    assert_refused(box, arguments, *facts)


@pytest.mark.parametrize("name, value", [
    ("NPROC", "0"), ("NPROC", "4x"), ("PET_NNODES", "many"),
    ("PET_STANDALONE", "true"), ("PET_STANDALONE", ""),
    ("TORCH_ELASTIC_SHUTDOWN_TIMEOUT", "soon"),
])
def test_a_bad_variable(box, name, value):
    assert_refused(box, "record.py", name, value, env={name: value})


@pytest.mark.parametrize("name, value", [
    ("SLURM_GPUS_ON_NODE", "four"), ("SLURM_NODEID", "9"), ("SLURM_NNODES", "-2"),
])
def test_a_bad_variable_of_slurms(box, name, value):
    assert_refused(box, "record.py", name, value, env={
        "SLURM_JOB_ID": "7", "SLURM_NNODES": "2", "SLURM_NODEID": "0",
        "SLURM_LAUNCH_NODE_IPADDR": "127.0.0.1", name: value})


@pytest.mark.parametrize("changes, facts", [
    ({"SLURM_NODEID": None}, ["SLURM_NODEID", "container"]),
    ({"SLURM_STEP_NODELIST": None}, ["SLURM_STEP_NODELIST", "--rdzv-endpoint"]),
    ({"SLURM_STEP_NODELIST": "node[1-"}, ["SLURM_STEP_NODELIST", "node[1-"]),
    ({"SLURM_STEP_TASKS_PER_NODE": "1"}, ["SLURM_STEP_TASKS_PER_NODE", "node 1"]),
    ({"SLURM_STEP_TASKS_PER_NODE": "1(x0)"}, ["SLURM_STEP_TASKS_PER_NODE", "1(x0)"]),
    ({"SLURM_PROCID": "last"}, ["SLURM_PROCID", "last"]),
])
def test_a_step_whose_variables_are_damaged(box, changes, facts):
    env = {**step_variables(1, 2, "node[1-2]"), **changes}
    assert_refused(box, "record.py", *facts,
                   env={name: value for name, value in env.items() if value})


@pytest.mark.parametrize("content, fact", [(b" \r\n", "empty"), ("ab".encode("utf-16"), "UTF-16")])
def test_a_token_file_without_a_token(box, content, fact):
    path = box.write("token", "")
    path.write_bytes(content)
    path.chmod(0o600)
    assert_refused(box, "--token-file token record.py", "token", fact)


@pytest.mark.parametrize("text, facts", [
    ("a: 1\nb: c: d\n", ["c.yaml:2"]),
    ("a: 1\nb: \x01\n", ["c.yaml"]),
    ("launch:\n  role: a\n  max_restart: 3\n", ["c.yaml:3", "max_restarts"]),
    ("launch:\n  nnodes: few\n", ["c.yaml:2", "few"]),
    ("launch:\n  nnodes: [1, 2]\n", ["c.yaml:2", "nnodes"]),
    ("launch:\n  env: [A]\n", ["c.yaml:2", "env"]),
    ("launch:\n  standalone: maybe\n", ["c.yaml:2", "standalone", "true or false"]),
    ("launch:\n  nproc_per_node: 1025\n", ["c.yaml:2", "nproc_per_node", "1024"]),
    ("launch:\n  max_restarts: 1.5\n", ["c.yaml:2", "max_restarts"]),
    ("launch:\n  master_port: -1\n", ["c.yaml:2", "master_port", "65535"]),
    ("launch:\n  preload: {torch: 1}\n", ["c.yaml:2", "preload", "list"]),
    ("launch:\n  preload:\n    - [a]\n", ["c.yaml:3", "preload"]),
    ("launch:\n  env:\n    A: [1]\n", ["c.yaml:3", "env"]),
    ('launch:\n  role: "a\\0b"\n', ["c.yaml:2", "role"]),
    ("launch:\n  role: a\n\tnnodes: 1\n", ["c.yaml:3", "tab"]),
    ("launch:\n  log-dir: a\n  log_dir: b\n", ["c.yaml:3", "log-dir", "line 2"]),
    ("launch: {}\nlaunch: {}\n", ["c.yaml:2", "launch", "twice"]),
    ("launch:\n  env: {A: 1,\n    A: 2}\n", ["c.yaml:3", "A is given twice"]),
    ("a: &a\n  role: a\n  role: b\nlaunch: {<<: *a}\n", ["c.yaml:3", "role", "twice"]),
    ("models:\n  - gpu: multi\n    gpu: single\n", ["c.yaml:3", "gpu", "twice"]),
    ("launch: &a\n  <<: *a\n", ["c.yaml:1", "circle"]),
    ("launch:\n  role: *absent\n", ["c.yaml:2", "alias"]),
    ("launch: {}\n---\nlaunch: {}\n", ["c.yaml:3", "second"]),
    ("```yaml\nlaunch: {}\n```\n", ["c.yaml:1", "code fence"]),
    ("launch:\n  role:\xa0a\n  nnodes: 1\n", ["c.yaml:2", "no-break space"]),
    ("models: {gpu: single}\nlaunch:\n\xa0\xa0role: a\n", ["c.yaml:3", "no-break space"]),
    ("launch:\n  token_file: ''\n", ["c.yaml:2", "token_file"]),
    ("launch:\n  config: other.yaml\n", ["c.yaml:2", "another", "command"]),
    ("launch:\n  env:\n    A:\xa0a\n    B: b\n", ["c.yaml:3", "no-break space"]),
    ("launch: 3\n", ["c.yaml:1", "launch"]),
    ("launch:\n  report: true\n", ["c.yaml:2", "report", "FILE"]),
    ("models:\n  - gpu: several\n", ["c.yaml:2", "several", "multi"]),
    ("models:\n  - gpu: multi\n    num_gpus: 0\n", ["c.yaml:3", "num_gpus"]),
    ("models:\n  - gpu: 0\n", ["c.yaml:2", "gpu", "--nproc-per-node"]),
    ("launch:\n  log_dir: ${paths.out}/logs\n", ["c.yaml:2", "log_dir", "${paths.out}"]),
    ("launch:\n  log_dir: ${OUT}/logs\n", ["c.yaml:2", "log_dir", "OUT is not set"]),
    ("launch:\n  env: {A: ${HOME}}\n", ["c.yaml:2", "quotes"]),
    ("launch:\n  nproc_per_node: gpu\n  env:\n    CUDA_VISIBLE_DEVICES: ${GPUS}\n",
     ["c.yaml:4", "GPUS is not set"]),
])
def test_a_bad_config(box, text, facts):
    box.write("c.yaml", text)
    assert_refused(box, "--config c.yaml record.py", *facts)


def test_a_bad_command_in_a_config(box):
    box.write("c.yaml", "launch:\n  command: &a [*a]\n")
    assert_refused(box, "--config c.yaml", "c.yaml:2", "command")


@pytest.mark.parametrize("flag, value", [
    ("--nproc-per-node", "gpu"), ("--nproc-per-node", "xpu"), ("--numa-binding", "node"),
])
def test_a_flag_that_needs_a_device_where_none_is_visible(box, flag, value):
    assert_refused(box, f"{flag} {value} record.py", flag,
                   env={"CUDA_VISIBLE_DEVICES": ""})


def test_too_few_devices_for_virtual_local_ranks(box):
    assert_refused(box, "--nproc-per-node 3 --virtual-local-rank record.py",
                   "CUDA_VISIBLE_DEVICES", env={"CUDA_VISIBLE_DEVICES": "0,1"})


@pytest.mark.parametrize("python", ["python", "python3.11", "/usr/bin/python3"])
def test_python_before_the_script_is_explained(box, python):
    launcher = box.start(f"rankrun {python} record.py")
    launcher.says(f"starts Python by itself, so leave out {python} and")
    assert launcher.wait() != 0


@pytest.mark.parametrize("flag, guess", [
    ("--nprocs", "--nproc-per-node"), ("--hang-timout", "--hang-timeout"),
    ("--gpus", None), ("--epochs", None), ("--lr", None)])
def test_only_a_near_flag_is_suggested(box, flag, guess):
    message, = box.run(f"rankrun {flag} 2 record.py", code=2).messages
    assert f"did you mean {guess}?" in message if guess else "did you mean" not in message
