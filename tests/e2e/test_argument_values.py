"""${rankrun.NAME} in a worker's arguments."""

import pytest

from harness.nodes import all_exit, start_static
from harness.ports import free_port
from harness.pytorch import TORCH_TIMEOUT_SECS

NAMES = ["rank", "world_size", "node_rank", "nnodes", "master_addr", "master_port"]
VARIABLES = ["RANK", "WORLD_SIZE", "GROUP_RANK", "GROUP_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"]
ALL = " ".join(f"${{rankrun.{name}}}" for name in NAMES)
PORT = "${rankrun.free_port}"


def arguments(box, count):
    return [worker.args for worker in box.workers(count)]


@pytest.mark.parametrize("how", ["", "--preload json", "--no-python rankrun"],
                         ids=["plain", "preloaded", "nested"])
def test_every_name_on_two_nodes(box, how):
    words = f"{ALL} {PORT}".replace("$", "$$" if "rankrun" in how else "$")
    all_exit(start_static(box, f"--nproc-per-node 2 {how} record.py {words}"), 0)
    workers = box.workers(4)
    for worker in workers:
        assert worker.args[:-1] == [worker[name] for name in VARIABLES]
    assert [worker.args[:4] for worker in workers[1:3]] == [list("1402"), list("2412")]
    port, = {worker.args[-1] for worker in workers}
    assert 10000 <= int(port) < 20000


def test_other_dollars_stay_as_they_are(box):
    box.run("rankrun record.py $${rankrun.typo} ${model.rank} $rankrun.rank a${rankrun.rank}b")
    assert arguments(box, 1) == [["${rankrun.typo}", "${model.rank}", "$rankrun.rank", "a0b"]]


def test_the_command_in_a_config(box):
    box.write("job.yaml", "launch:\n  command: record.py --size=${rankrun.world_size}\n")
    box.run("rankrun --config job.yaml")
    assert arguments(box, 1) == [["--size=1"]]


@pytest.mark.parametrize("word", ["${rankrun.ranks}", "${rankrun.rank", "${rankrun.}"])
def test_an_unknown_name_is_refused(box, word):
    message, = box.run(f"rankrun record.py --rank={word}", code=2).messages
    assert word in message and "node_rank, nnodes" in message


def test_shards_have_no_port_to_share(box):
    box.run(f"rankrun --shards 2 --shard-dir out record.py {PORT}", code=2).says("--shards")


def test_the_port_is_free_on_rank_0s_host_though_only_other_nodes_name_it(box, network):
    hosts = network.hosts(3)
    for first in range(10000, 18000, 1000):
        box.start(["python3", "hold_ports.py", "tcp", *range(first, first + 1000)],
                  on=hosts[0]).prints("holding")
    flags = f"--nnodes 3 --master-addr {hosts[0].address} --master-port {free_port()}"
    launchers = [box.start(f"rankrun {flags} --node-rank {node} record.py {PORT if node else ''}",
                           on=host) for node, host in enumerate(hosts)]
    all_exit(launchers, 0)
    _, (port,), (same,) = arguments(box, 3)
    assert int(port) >= 18000 and port == same


def test_a_program_can_serve_pytorchs_store_on_the_port_without_the_probe(box, each_torch):
    box.write("serve.py", """
import sys, torch.distributed as dist
dist.init_process_group("gloo", sys.argv[1], rank=int(sys.argv[2]), world_size=2)
dist.barrier()
""")
    box.run(f"rankrun --nproc-per-node 2 --no-probe serve.py tcp://${{rankrun.master_addr}}:{PORT} "
            "${rankrun.rank}", timeout=TORCH_TIMEOUT_SECS)
