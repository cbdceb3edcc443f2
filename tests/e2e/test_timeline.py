"""events.jsonl, and the trace that rankctl timeline makes of it."""

import json

from harness.nodes import all_exit, start_static
from harness.workers import order_all

WORKER = """#!/bin/sh
rankctl progress
case $TORCHELASTIC_RESTART_COUNT.$RANK in
0.1) exit 7 ;;
1.1) exec sleep 900 ;;
esac
rankctl barrier || exec sleep 900
"""


def events_of(box, folder="logs"):
    return json.loads(box.run(f"rankctl timeline {folder}").out)["traceEvents"]


def test_the_trace_shows_attempts_failures_restarts_and_stalls_by_node(box, network):
    box.write("w.sh", WORKER)
    all_exit(start_static(box, "--log-dir logs --max-restarts 2 --hang-timeout 1 "
                          "--no-python ./w.sh", hosts=network.hosts(2)), 0)
    events = events_of(box)
    pids = {event["args"]["name"]: event["pid"]
            for event in events if event["name"] == "process_name"}
    assert set(pids) == {"node1", "node2"}
    own = sorted((event for event in events if event["pid"] == pids["node2"] and "ts" in event),
                 key=lambda event: event["ts"])
    stall, = [event for event in own if event["name"] == "stall: rank 1 (node2)"]
    assert stall["dur"] >= 1e6
    own.remove(stall)
    assert [event["name"] for event in own] == [
        "attempt 0", "failure: rank 1 (node2)", "restart after exit: rank 1 (node2)",
        "attempt 1", "restart after hang: rank 1 (node2)", "attempt 2", "exit 0"]
    slices = [event for event in own if event["ph"] == "X"]
    assert all(a["ts"] + a["dur"] == b["ts"] for a, b in zip(slices, slices[1:]))


def test_the_trace_shows_a_straggler_and_a_stall_that_passed(box):
    launcher = box.start("rankrun --nproc-per-node 2 --log-dir logs --hang-warn 1 puppet.py")
    workers = box.workers(2)
    workers[0].order("train:10:10000")
    workers[1].order("train:10:20000")
    launcher.says("straggler", "no progress")
    order_all(workers, "progress")
    launcher.says("progress again")
    order_all(workers, "exit:0")
    launcher.exits(0)
    names = [event["name"] for event in events_of(box)]
    assert [name for name in names if name.startswith("straggler: rank 1")]
    assert [name for name in names if name.startswith("stall")]


def test_a_file_that_was_cut_short_gives_what_it_has(box):
    box.run("rankrun --log-dir logs record.py")
    path, = box.dir.glob("logs/*/events.jsonl")
    first, second = path.read_text().splitlines()[1:3]
    path.write_text(f"{first}\r\n\r\n{second[:30]}")
    answer = box.run(f"rankctl timeline {path}")
    answer.says("events.jsonl:3: not an event")
    assert "attempt 0" in [event["name"] for event in json.loads(answer.out)["traceEvents"]]


def test_a_folder_without_events_is_an_error(box):
    box.run("rankctl timeline .", 1).says("--log-dir")
    box.run("rankctl timeline nowhere", 1).says("nowhere: No such file")
    box.run("rankctl timeline", 2).says("--log-dir")
