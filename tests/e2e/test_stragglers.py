"""--stragglers, and the figures behind it, with puppets that report set times."""

import re
import subprocess

import pytest

from harness.attempts import next_attempt
from harness.metrics import fetch
from harness.nodes import all_exit, start_static
from harness.protocol import start_run
from harness.stalls import ranks_of, status_when
from harness.workers import order_all


def train(workers, *own_us, windows=10):
    for worker, time in zip(workers, own_us):
        worker.order(f"train:{windows}:{time}")


def test_a_slow_rank_is_named_once_on_every_node(box, network):
    launchers = start_static(box, "--nproc-per-node 2 --report rNODE.json puppet.py",
                             hosts=network.hosts(2))
    workers = box.workers(4)
    train(workers, 10000, 10100, 14000, 9900, windows=40)
    order_all(workers, "exit:0")
    for node, launcher in enumerate(all_exit(launchers, 0)):
        launcher.says(r"rank 2 \(node2\) is a straggler.* 1\.40 times")
        assert launcher.err.count("straggler") == 1
        assert box.json(f"r{node}.json")["stragglers"] == [
            {"rank": 2, "node": "node2", "slowdown": 1.4}]


@pytest.mark.parametrize("orders", [
    pytest.param(["train:20:10000", "train:20:11000"], id="within the noise"),
    pytest.param(["train:20:200", "train:20:600"], id="too little time"),
    pytest.param(["train:20:2000:900000", "train:20:9000:900000"], id="too little of the step"),
    pytest.param(["train:20:10000", "train:8:10000 train:4:90000 train:8:10000"], id="a spell"),
    pytest.param(["train:9:10000 train:9:50000"] * 2, id="all slow down together"),
    pytest.param(["train:20:0", "train:20:10000"], id="one is not timed")])
def test_no_alarm(box, orders):
    launcher = box.start("rankrun --nproc-per-node 2 --report r.json puppet.py")
    for worker, words in zip(box.workers(2), orders):
        for order in *words.split(), "exit:0":
            worker.order(order)
    assert "straggler" not in launcher.exits(0).err
    assert box.json("r.json")["stragglers"] == []


def test_replace_swaps_the_node_for_a_spare_but_not_twice_in_vain(box, network):
    flags = "--nnodes 2 --spares 2 --rdzv-backend c10d --rdzv-endpoint node1 --stragglers replace"
    launchers = [box.start(f"rankrun {flags} --report r.json puppet.py", on=host)
                 for host in network.hosts(4)]
    first = box.workers(2)
    train(first, 10000, 20000)
    launchers[0].says(f"a spare replaces {first[1].host}")
    second = box.workers(4)
    second = next_attempt(box, [first[0].host, *{w.host for w in second} - {
        w.host for w in first}], after=first)
    train(second, 10000, 20000)
    launchers[0].says(f"{second[1].host} stays")
    order_all(second, "exit:0")
    all_exit(launchers, 0)
    assert [each["node"] for each in box.json("r.json")["stragglers"]] == [
        first[1].host, second[1].host]


def test_replace_without_a_spare_only_reports(box):
    launcher = box.start("rankrun --nproc-per-node 2 --stragglers replace puppet.py")
    workers = box.workers(2)
    train(workers, 10000, 20000)
    launcher.says("give --spares", "straggler", "no spare is free")
    order_all(workers, "exit:0")
    launcher.exits(0)


def test_status_and_metrics_show_steps_and_own_time(box):
    daemon = box.start_daemon("--metrics 127.0.0.1:0")
    box.start(["rankrun", "--rdzv-backend=c10d", f"--rdzv-endpoint={daemon.endpoint}",
               '--rdzv-id=a"b\\', "--nproc-per-node=2", "puppet.py"])
    workers = box.workers(2)
    train(workers, 10000, 20000, windows=1)
    status_when(box, lambda status: status["step"] == 20)
    train(workers, 10000, 20000, windows=9)
    status = status_when(box, lambda status: ranks_of(status)[1]["straggler"]
                         and [rank["step"] for rank in ranks_of(status)] == [200, 200])
    assert status["steps_per_second"] > 0
    assert [rank["own_seconds"] for rank in ranks_of(status)] == [0.01, 0.02]
    box.run("rankctl status").prints(
        "^step 200, ", r"^0 +\S+ +200 +#{10} +10.0 ms$", "#{20} 20.0 ms, straggler")

    text = fetch(daemon, "/metrics")
    samples = {line.rpartition(" ")[0]: line.rpartition(" ")[2]
               for line in text.splitlines() if r'{run="a\"b\\"' in line}
    assert sorted(value for name, value in samples.items() if "own_seconds" in name) == [
        "0.01", "0.02"]
    assert [value for name, value in samples.items() if "_step{" in name] == ["200"] * 3
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)


def test_a_large_run_shows_only_the_slowest_rank_of_each_node(box):
    daemon = box.start_daemon("--auth none --metrics 127.0.0.1:0")
    members = start_run(daemon.endpoint, "big", 130)
    for node, member in enumerate(members):
        own_us = [10000 + node * 10 * (local == node % 8) for local in range(8)]
        member.send(type="progress", attempt=0, steps=[20] * 8,
                    windows=[{"number": 1, "step_us": 20000, "own_us": own_us}])
        member.send(type="heartbeat")
        member.receive("heartbeat")
    slowest = [str(node * 8 + node % 8) for node in range(130)]

    table = box.run(f"rankctl status --endpoint {daemon.endpoint}").out
    assert re.findall(r"^(\d+) +gpu\d+ +20 +#", table, re.M) == slowest[::-1][:32]
    assert "and 98 nodes" in table
    metrics = fetch(daemon, "/metrics")
    assert sorted(re.findall(r'own_seconds{.*rank="(\d+)"', metrics), key=int) == slowest
