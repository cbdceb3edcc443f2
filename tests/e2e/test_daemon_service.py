"""rendezvousd as a service: many runs, limits, metrics, restarts and its unit."""

import json
import re
import shutil
import signal
import subprocess

import pytest

from harness.metrics import fetch
from harness.nodes import all_exit
from harness.ports import free_port
from harness.protocol import Caller, start_run
from harness.waiting import wait_until
from harness.workers import assert_world, order_all

TOKEN = "correct-horse-battery-staple"


def join(box, daemon, arguments, **options):
    return box.start("rankrun --nnodes 2 --rdzv-backend c10d "
                     f"--rdzv-endpoint {daemon.endpoint} {arguments}", **options)


def runs_at(box, daemon):
    return json.loads(box.run(f"rankctl list --json --endpoint {daemon.endpoint}").out)


def need(program):
    return shutil.which(program) or pytest.skip(f"needs {program}; run contrib/setup.sh")


def test_ten_runs_share_one_daemon(box):
    daemon = box.start_daemon()
    launchers = {run: [join(box, daemon, f"--rdzv-id {run} puppet.py") for _ in range(2)]
                 for run in range(10)}
    workers = box.workers(20)
    assert [run["run_id"] for run in runs_at(box, daemon)] == list(map(str, range(10)))
    for run, pair in launchers.items():
        own = [worker for worker in workers if worker["TORCHELASTIC_RUN_ID"] == str(run)]
        assert_world(own, 1, 1)
        order_all(own, f"exit:{run}")
        all_exit(pair, run)
    assert runs_at(box, daemon) == []


def test_a_run_outlives_a_restart_of_the_daemon(box):
    listen = f"127.0.0.1:{free_port()}"
    daemon = box.start_daemon(listen=listen)
    launchers = [join(box, daemon, "puppet.py") for _ in range(2)]
    workers = box.workers(2)
    daemon.signal(signal.SIGKILL)
    daemon.wait()
    daemon = box.start_daemon(listen=listen)
    wait_until(lambda: [run["state"] for run in runs_at(box, daemon)] == ["running"], "the run")
    workers[1].order("exit:42")
    all_exit(launchers, 42)


@pytest.mark.parametrize("limit", ["max_runs: 1", "max_members_per_peer: 2"])
def test_a_limit_turns_away_the_newcomer_only(box, limit):
    box.write("d.yaml", limit)
    daemon = box.start_daemon("--config d.yaml")
    first = [join(box, daemon, "--rdzv-id a puppet.py") for _ in range(2)]
    workers = box.workers(2)
    join(box, daemon, "--rdzv-id b puppet.py").exits(125).says(limit.split(":")[0])
    order_all(workers, "exit:0")
    all_exit(first, 0)
    all_exit([join(box, daemon, "--rdzv-id b record.py") for _ in range(2)], 0)


def test_a_run_that_is_too_large_is_refused_at_once(box):
    box.write("d.yaml", "max_members_per_run: 1")
    join(box, box.start_daemon("--config d.yaml"), "record.py").exits(125).says(
        "max_members_per_run")


def test_spares_and_waiting_nodes_count_towards_a_runs_size(box):
    box.write("d.yaml", "max_members_per_run: 2")
    daemon = box.start_daemon("--config d.yaml")
    join(box, daemon, "--spares 1 puppet.py").exits(125).says("max_members_per_run")
    members = [join(box, daemon, "--nnodes 1:2 puppet.py") for _ in range(2)]
    workers = box.workers(2)
    join(box, daemon, "--nnodes 1:2 puppet.py").exits(125).says("max_members_per_run")
    order_all(workers, "exit:0")
    all_exit(members, 0)


def test_idle_callers_give_way_to_members(box):
    daemon = box.start_daemon()
    idlers = [Caller(daemon.endpoint) for _ in range(300)]
    all_exit([join(box, daemon, "record.py") for _ in range(2)], 0)
    idlers[0].socket.settimeout(5)
    assert idlers[0].socket.recv(1) == b""


def test_a_recorded_handshake_cannot_be_replayed(box):
    daemon = box.start_daemon(env={"RANKRUN_TOKEN": TOKEN})
    recorded, replay = Caller(daemon.endpoint), Caller(daemon.endpoint)
    assert recorded.greet("job", TOKEN)["type"] == "welcome"
    for message in recorded.sent:
        replay.send(**message)
    assert replay.receive("welcome", "refuse")["type"] == "refuse"


def test_metrics_count_runs_and_pass_promtool(box):
    daemon = box.start_daemon("--metrics 127.0.0.1:0", env={"RANKRUN_TOKEN": TOKEN})
    members = start_run(daemon.endpoint, "secret-name", 3, TOKEN)
    join(box, daemon, "record.py").exits(125)
    all_exit([join(box, daemon, "puppet.py exit:3", env={"RANKRUN_TOKEN": TOKEN})
              for _ in range(2)], 3)
    wait_until(lambda: f"rendezvousd_members {len(members)}\n" in fetch(daemon, "/metrics"),
               "the second run's members to leave")
    text = fetch(daemon, "/metrics")
    assert {'rendezvousd_runs{state="running"} 1', 'rendezvousd_runs{state="over"} 1',
            'rendezvousd_runs_ended_total{cause="exit"} 1',
            'rendezvousd_refusals_total{reason="authentication"} 1'} <= set(text.splitlines())
    assert "secret-name" not in text
    subprocess.run([need("promtool"), "check", "metrics"], input=text, text=True, check=True)
    assert fetch(daemon, "/healthz") == "ok\n"


def test_a_hangup_and_a_head_request_leave_the_daemon_healthy(box):
    daemon = box.start_daemon("--metrics 127.0.0.1:0")
    daemon.signal(signal.SIGHUP)
    assert fetch(daemon, "/healthz", "HEAD") == ""
    assert fetch(daemon, "/healthz") == "ok\n"


def test_a_finished_run_is_forgotten(box):
    daemon = box.start_daemon("--metrics 127.0.0.1:0")
    all_exit([join(box, daemon, "record.py") for _ in range(2)], 0)
    assert 'runs{state="over"} 1' in fetch(daemon, "/metrics")
    wait_until(lambda: 'runs{state="over"} 0' in fetch(daemon, "/metrics"), "a minute", 120)


@pytest.mark.parametrize("mode", [0o640, 0o604], ids=oct)
@pytest.mark.parametrize("command", ["rendezvousd --listen 127.0.0.1:0", "rankctl list",
                                     "rankrun --dry-run"])
def test_a_token_file_that_others_can_read_is_refused(box, command, mode):
    box.write("token", TOKEN).chmod(mode)
    script = "record.py" if command.startswith("rankrun") else ""
    box.run(f"{command} --token-file token {script}", code=2).says("chmod 600")


@pytest.mark.parametrize("rule, env, fact", [
    ("token", {}, "--token-file"), ("none", {"RANKRUN_TOKEN": TOKEN}, "there is a token")])
def test_a_rule_that_cannot_be_kept_stops_the_daemon(box, rule, env, fact):
    box.run(f"rendezvousd --listen 127.0.0.1:0 --auth {rule}", code=2, env=env).says(fact)


def test_the_unit_is_valid_and_hardened(prefix):
    unit = prefix / "share/doc/rankrun/examples/rendezvousd.service"
    analyze = need("systemd-analyze")
    verify = subprocess.run([analyze, "verify", "--man=no", unit], text=True, capture_output=True)
    assert (verify.returncode, verify.stderr) == (0, "")
    rating = subprocess.run([analyze, "security", "--offline=true", unit], text=True,
                            capture_output=True, check=True).stdout
    assert float(re.search(r"exposure level .*: ([\d.]+)", rating)[1]) < 2
