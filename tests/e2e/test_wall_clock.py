"""No timeout, lease or blame follows the time of day."""

import json
import signal

import pytest

from harness.attempts import next_attempt
from harness.faults import WallClock
from harness.isolation import HOSTNAME
from harness.nodes import all_exit
from harness.ports import free_port
from harness.waiting import let_time_pass
from harness.workers import order_all

DAY_SECS = 86400


@pytest.mark.parametrize("daemon", [False, True], ids=["embedded", "daemon"])
def test_an_elastic_run_outlasts_jumps_both_ways(box, daemon):
    clock = WallClock(box)
    endpoint = f"127.0.0.1:{free_port()}"
    if daemon:
        daemon = box.start(f"{clock.prefix} rendezvousd --listen {endpoint}")
        daemon.says("listening")
    command = (f"rankrun --nnodes 2:3 --rdzv-backend c10d --rdzv-endpoint {endpoint} "
               "--rdzv-conf last_call_timeout=600 --node-timeout 3 --hang-timeout 10m --verbose "
               "--max-restarts 1 --log-dir logs puppet.py progress")
    launchers = [box.start(f"{clock.prefix} {command}")]
    launchers[0].says("reached")
    clock.set_off_by(DAY_SECS)
    # One node's clock stays right.
    launchers += [box.start(f"{clock.prefix} {command}"), box.start(command)]
    workers = next_attempt(box, [HOSTNAME] * 3)
    clock.set_off_by(3 * DAY_SECS)
    let_time_pass(1)
    clock.set_off_by(-DAY_SECS)
    let_time_pass(5)
    assert len(box.workers()) == 3 and all(worker.is_alive for worker in workers)
    workers[1].order("fail:the first")
    order_all(next_attempt(box, [HOSTNAME] * 3, after=workers), "exit:0")
    all_exit(launchers, 0)[2].says("rank 1 .*failed first")
    times = [json.loads(line)["time"] for path in box.dir.glob("logs/*/events.jsonl")
             for line in path.read_text().splitlines()]
    assert max(times) - min(times) > 1.9 * DAY_SECS, "the launchers saw the jumps"
    if daemon:
        daemon.signal(signal.SIGTERM)
        daemon.exits(0)
