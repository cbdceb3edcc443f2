"""rendezvousd reads its config again on SIGHUP, and disturbs no run."""

import fcntl
import os
import signal

import pytest

from harness.metrics import fetch
from harness.nodes import all_exit
from harness.protocol import Caller
from harness.waiting import wait_until
from harness.workers import assert_world, order_all

TOKEN = "correct-horse-battery-staple"


def join(box, daemon, arguments):
    return box.start("rankrun --nnodes 2 --rdzv-backend c10d "
                     f"--rdzv-endpoint {daemon.endpoint} {arguments}")


def start(box, config, flags="", **options):
    box.write("d.yaml", config)
    return box.start_daemon(f"--config d.yaml {flags}", **options)


def reload(box, daemon, config):
    """Returns what the daemon logs about it."""
    before = len(daemon.err)
    box.write("d.yaml", config)
    daemon.signal(signal.SIGHUP)
    wait_until(lambda: " reload" in daemon.err[before:], "the reload")
    return daemon.err[before:]


@pytest.mark.parametrize("limit", ["max_runs", "max_members_per_run", "max_members_per_peer"])
def test_a_lower_limit_spares_a_run_that_has_begun(box, limit):
    daemon = start(box, "verbose: true")
    launchers = [join(box, daemon, "--rdzv-id a puppet.py")]
    daemon.says("joined run a")
    assert f"{limit} 1" in reload(box, daemon, f"{limit}: 1")
    launchers.append(join(box, daemon, "--rdzv-id a puppet.py"))
    workers = box.workers(2)
    join(box, daemon, "--rdzv-id b record.py").exits(125).says(limit)

    reload(box, daemon, "")
    all_exit([join(box, daemon, "--rdzv-id b --no-python true") for _ in range(2)], 0)
    assert_world(workers, 1, 1)
    order_all(workers, "exit:0")
    all_exit(launchers, 0)


def test_a_run_that_was_cut_off_may_come_back_over_a_new_limit(box):
    daemon = start(box, "", "--verbose", env={"RANKRUN_TOKEN": TOKEN})
    reload(box, daemon, "max_members_per_run: 1")
    for rejoining, outcome in (False, "refused .*max_members_per_run"), (True, "joined run job"):
        member = Caller(daemon.endpoint)
        member.greet("job", TOKEN)
        member.join(0, 2, rejoining=rejoining)
        daemon.says(outcome)


def test_a_broken_file_keeps_the_old_settings(box):
    daemon = start(box, "max_members_per_run: 1")
    assert "old settings stay: d.yaml:2: bad value 'x'" in reload(
        box, daemon, "max_members_per_run: 9\nmax_runs: x\n")
    (box / "d.yaml").unlink()
    daemon.signal(signal.SIGHUP)
    daemon.says("old settings stay: .*d.yaml: No such file")
    os.mkfifo(box / "d.yaml")
    daemon.signal(signal.SIGHUP)
    daemon.says("old settings stay: d.yaml is no regular file")
    join(box, daemon, "record.py").exits(125).says("max_members_per_run")


def test_the_log_names_what_needs_a_restart_unless_a_flag_decides(box):
    box.write("token", TOKEN).chmod(0o600)
    daemon = start(box, "token_file: token")
    assert "has changed" not in reload(box, daemon, "token_file: token\nlisten: 127.0.0.1:1")
    box.write("token", TOKEN[::-1]).chmod(0o600)
    log = reload(box, daemon, "token_file: token\nauth: token\nmetrics: 127.0.0.1:0")
    for name in "metrics", "auth", "the token in token_file":
        assert f"warning: {name} has changed" in log


def test_the_daemon_serves_while_its_file_cannot_be_opened(box):
    daemon = start(box, "", "--metrics 127.0.0.1:0")
    with open(box / "d.yaml", "w") as file:
        # A lease makes others wait in open(), as a stuck file server would. Its
        # holder is told by a signal, and SIGURG is ignored by default.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        daemon.signal(signal.SIGHUP)
        wait_until(lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the open")
        assert fetch(daemon, "/healthz") == "ok\n"
        daemon.signal(signal.SIGHUP)
        daemon.says("still reading d.yaml")
        file.write("max_runs: 7")
    wait_until(lambda: daemon.err.count("reloaded d.yaml: max_runs 7,") == 2, "both reloads")
