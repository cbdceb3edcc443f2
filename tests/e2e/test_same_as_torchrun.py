"""Each command line runs under real torchrun and under rankrun, with one result."""

import re

import pytest

from harness.comparison import Case, assert_same_behaviour
from harness.pytorch import TORCH_TIMEOUT_SECS

pytestmark = pytest.mark.usefixtures("new_torch")

TWO = "--nproc-per-node 2"
LOGGED = f"{TWO} --log-dir logs"
STATIC = "--nnodes 2 --master-addr 127.0.0.1 --master-port PORT"
C10D = "--rdzv-backend c10d --rdzv-endpoint 127.0.0.1:PORT"

CASES = {
    "no flags": Case(["observe.py"]),
    "standalone": Case([
        "--standalone --nproc_per_node=3 --rdzv-id lost observe.py --config x.yaml"]),
    "underscores": Case([
        "--nproc_per_node 2 --max_restarts=3 --monitor_interval 0.5 "
        "--start_method fork observe.py"]),
    "abbreviations": Case(["--stand --nnode 1 --nproc-p 2 --max-r 1 observe.py"]),
    "last repeat wins": Case([f"--nproc-per-node 5 --role a {TWO} --role b observe.py"]),
    "script arguments like flags": Case([
        "observe.py --nnodes 4 -h --r 8 --m x '' 'two words' x -- y"]),
    "dashes before the script": Case(["-- observe.py -- x"]),
    "dashes after the script": Case(["observe.py -- -- x"]),
    "macro": Case([
        f"{TWO} observe.py ${{local_rank}} a$local_rank $$ ${{rank}} $local_rankx $"]),
    "variables": Case(["--role flag observe.py"], {
        "PET_NPROC_PER_NODE": "2", "PET_ROLE": "variable", "PET_STANDALONE": "1",
        "PET_MAX_RESTARTS": "2", "PET_NO_PYTHON": "0", "PET_TEE": "1"}),
    "inherited variables": Case([f"{TWO} observe.py"], {
        "RANK": "7", "WORLD_SIZE": "9", "MASTER_PORT": "1", "OMP_NUM_THREADS": "3",
        "TORCH_NCCL_ASYNC_ERROR_HANDLING": "0", "PYTHONPATH": "/nowhere:"}),
    "cpu": Case(["--nproc-per-node cpu observe.py"]),
    "auto": Case(["--nproc-per-node auto observe.py"]),
    "module": Case(["-m --nnodes 1 observe x"]),
    "joined short flags": Case(["--log-dir logs -mr1 -t=2 observe"]),
    "long module": Case([f"{TWO} --module observe $local_rank"]),
    "no python": Case([f"{TWO} --no-python python observe.py $local_rank"]),
    "run path": Case([f"{TWO} --run-path --no-python observe.py x"]),
    "other interpreter": Case(["observe.py"], {"PYTHON_EXEC": "/usr/bin/python3"}),
    "signals": Case([
        "--signals-to-handle SIGTERM,SIGUSR1 --shutdown-timeout 5 observe.py"]),
    "virtual local rank": Case([f"{TWO} --virtual-local-rank observe.py $local_rank"]),
    "virtual local rank with devices": Case(
        [f"{TWO} --virtual-local-rank observe.py"], {"CUDA_VISIBLE_DEVICES": "5, 3,1"}),
    "built-in plugins": Case([
        "--event-log-handler console --logs-specs default observe.py"]),
    "log folder alone": Case([f"{LOGGED} observe.py"]),
    "no log folder": Case([f"{TWO} --log-dir /dev/null -r 3 -t 3 observe.py"]),
    "redirects": Case([f"{LOGGED} --redirects 3 observe.py"]),
    "redirects by rank": Case([
        "--nproc-per-node 3 --log-dir logs/deep -r 0:1,1:2 observe.py"]),
    "tee": Case([f"{LOGGED} --tee 3 --role trainer observe.py"]),
    "tee and redirects": Case([f"{LOGGED} -r 3 -t 0:1,1:2 observe.py"]),
    "prefix": Case([
        f"{LOGGED} -t 3 --log-line-prefix-template "
        "'<${role_name} $local_rank/${rank} ${hostname} $$ ${other}> ' observe.py"]),
    "prefix variable": Case([f"{TWO} -t 1 observe.py"], {
        "TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE": "${rank}| "}),
    "rank filter": Case(["--nproc-per-node 3 --local-ranks-filter 0,2 observe.py"]),
    "rank filter with tee": Case([f"{LOGGED} -t 1 --local-ranks-filter 1 observe.py"]),
    "line filters": Case([
        f"{LOGGED} -t 3 --duplicate-stdout-filters 'pear,, plum,fig' "
        "--duplicate-stderr-filters lemon,lime observe.py"]),
    "line filters without tee": Case([
        f"{LOGGED} -r 3 --duplicate-stdout-filters apple observe.py"]),
    "static on one node": Case(
        ["--master-addr 127.0.0.1 --master-port PORT --rdzv-id mine observe.py"],
        chosen=()),
    "static": Case([
        f"{STATIC} --node-rank 0 {TWO} --log-dir logs -t 1 observe.py",
        f"{STATIC} --node-rank 1 --log-dir logs -t 1 observe.py"], chosen=()),
    "static endpoint and roles": Case([
        f"--nnodes 3 --node-rank {rank} --rdzv-endpoint localhost:PORT --role {role} "
        "--rdzv-conf timeout=90 observe.py"
        for rank, role in enumerate(["trainer", "reader", "trainer"])], chosen=()),
    "c10d on any port": Case([
        "--rdzv-backend c10d --rdzv-endpoint localhost:0 --rdzv-id 7 "
        "--rdzv-conf 'join_timeout = 90, unknown=\"x\"' observe.py"]),
    "c10d sorts by address": Case([
        f"{C10D} --nnodes 2 --rdzv-id job --local-addr 127.0.0.2 observe.py a",
        f"{C10D} --nnodes 2 --rdzv-id job --local-addr 127.0.0.10 {TWO} observe.py b"],
        chosen=("MASTER_PORT",)),
    "c10d range": Case([
        f"{C10D} --nnodes 1:2 --rdzv-conf last_call_timeout=1 observe.py"]),
    "store on rank 0": Case(
        [f"{C10D} observe.py"], {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}),
}
LEGACY_CASES = {
    "local rank argument": Case([f"{TWO} observe.py x"]),
    "use env": Case([f"{TWO} --use-env observe.py x"]),
}
# These start no worker on a machine without a GPU, so other files test them.
NOT_COMPARABLE = {"--help", "--print-completion", "--numa-binding"}


@pytest.mark.parametrize("name", CASES)
def test_command_line(box, name):
    assert_same_behaviour(box, CASES[name])


@pytest.mark.parametrize("name", LEGACY_CASES)
def test_legacy_launch(box, name):
    assert_same_behaviour(box, LEGACY_CASES[name], "python -m torch.distributed.launch",
                          "rankrun --legacy-launch")


def test_the_cases_and_our_help_cover_every_flag_of_torchrun(box):
    def flags_in(text):
        return {flag.replace("_", "-") for flag in re.findall(r"--[a-z][\w-]+", text)}

    theirs = box.run("torchrun --help", timeout=TORCH_TIMEOUT_SECS).out
    flags = flags_in(" ".join(re.findall(r"^  (-\S.*?)(?:  |$)", theirs, re.MULTILINE)))
    used = flags_in(" ".join(node for case in CASES.values() for node in case.nodes))
    assert len(flags) > 25
    assert flags - used == NOT_COMPARABLE
    assert flags <= flags_in(box.run("rankrun --help").out)
