"""Without a token, MUNGE admits only the job's own user."""

import contextlib
import re
import signal
from pathlib import Path

import pytest

from harness.attempts import next_attempt
from harness.faults import threads_of
from harness.isolation import OTHER_USER_ID, admin
from harness.nodes import all_exit, step_variables
from harness.waiting import let_time_pass, wait_until
from harness.workers import order_all

SOCKET = "/run/munge/munge.socket.2"


@contextlib.contextmanager
def munged_away(host):
    """Removes munged's socket for a while, as a restart of munged does."""
    host.admin(f"mv {SOCKET} {SOCKET}.away")
    try:
        yield
    finally:
        host.admin(f"mv {SOCKET}.away {SOCKET}")


def start_node(box, slurm, node, arguments, count=2, program="rankrun", **options):
    return box.start(f"{program} {arguments}", on=slurm.cluster.host(f"node{node + 1}"),
                     env=step_variables(node, count, f"node[1-{count}]"), **options)


def test_another_user_cannot_join(box, slurm):
    first = start_node(box, slurm, 0, "--no-python true")
    start_node(box, slurm, 1, "--no-python true", uid=OTHER_USER_ID).exits(125)
    all_exit([start_node(box, slurm, 1, "--no-python true"), first], 0)


def test_another_user_is_refused_after_failover_too(box, slurm):
    for node in range(3):
        start_node(box, slurm, node, "--nnodes 2:3 puppet.py", count=3)
    first = next_attempt(box, ["node1", "node2", "node3"])
    slurm.cluster.host("node1").admin("pkill -KILL --oldest --exact rankrun")
    second = next_attempt(box, ["node3", "node2"], after=first)
    ports = re.findall(r':(\d+) .*"rankrun"', slurm.cluster.host("node2").admin("ss -Hltnp"))
    assert ports
    for port in ports:
        slurm.run(f"rankctl status --endpoint node2:{port}", code=125, uid=OTHER_USER_ID)
        slurm.run(f"rankctl status --endpoint node2:{port}").prints("running")
    order_all(second, "exit:0")


@pytest.mark.parametrize("name", ["node1", "node2"])
def test_a_connection_that_breaks_while_munged_is_away_is_made_later(box, slurm, name):
    launchers = [start_node(box, slurm, node, "puppet.py") for node in range(2)]
    workers = box.workers(2)
    with munged_away(slurm.cluster.host(name)):
        if not slurm.cluster.host("node2").admin("ss --kill --no-header --tcp dst 10.77.0.1"):
            pytest.skip("this kernel cannot close another process's socket")
        let_time_pass(1)
    order_all(workers, "exit:0")
    all_exit(launchers, 0)


def test_a_node_waits_for_the_coordinators_munged(box, slurm):
    first = start_node(box, slurm, 0, "--verbose --no-python true")
    first.says("reached")
    with munged_away(slurm.cluster.host("node1")):
        second = start_node(box, slurm, 1, "--no-python true")
        second.says("waiting for the coordinator.*MUNGE")
    all_exit([first, second], 0)


def test_a_daemon_that_is_to_use_munge_does_not_start_without_it(box, slurm):
    host = slurm.cluster.host("node1")
    with munged_away(host):
        box.run("rendezvousd --listen 127.0.0.1:0 --auth munge", on=host, code=2).says("munged")


def test_forged_credentials_take_few_threads_of_a_daemon_whose_munged_hangs(box, slurm):
    host = slurm.cluster.host("node1")
    daemon = box.start_daemon("--auth munge", on=host)
    [pid] = [pid for pid, words in box.survivors().items() if words.startswith("rendezvousd")]
    host.admin("kill -STOP $(cat /run/munge/munged.pid)")
    try:
        box.start(f"python3 flood.py forged {daemon.endpoint.split(':')[1]}",
                  on=host).prints("holding")
        wait_until(lambda: threads_of(pid) > 2, "the daemon to ask munged")
        assert threads_of(pid) <= 10
    finally:
        host.admin("kill -CONT $(cat /run/munge/munged.pid)")
    all_exit([box.start(f"rankrun --nnodes 2 --rdzv-backend c10d --rdzv-endpoint "
                        f"{daemon.endpoint} record.py", on=host) for _ in range(2)], 0)


TORCHRUN = "--nnodes 2 --rdzv-backend c10d --rdzv-endpoint node1 --no-python true"


def test_under_the_name_torchrun_a_step_uses_munge_too(box, slurm, prefix):
    torchrun = prefix / "libexec/rankrun/torchrun/torchrun"
    step = slurm.run(f"srun -w node[1-2] env HOME={box.dir} {torchrun} {TORCHRUN}")
    assert "2 ranks" in step.err and "unauthenticated" not in step.err
    first = start_node(box, slurm, 0, TORCHRUN, program=torchrun)
    start_node(box, slurm, 1, TORCHRUN, program=torchrun, uid=OTHER_USER_ID).exits(125).says(
        "another user's")
    all_exit([start_node(box, slurm, 1, TORCHRUN, program=torchrun), first], 0)
    assert not (box / ".config").exists()


def test_rankctl_finds_a_job_that_runs_under_the_name_torchrun(box, slurm, prefix):
    slurm.start(f"srun -w node[1-2] {prefix}/libexec/rankrun/torchrun/torchrun --nnodes 2 "
                "--rdzv-backend c10d --rdzv-endpoint node1 puppet.py")
    slurm.run(f"rankctl status --job {box.workers(2)[0]['SLURM_JOB_ID']}").prints("running")


def test_a_libmunge_for_another_prefix_finds_the_systems_socket(box, slurm, prefix):
    linked = re.search(r"libmunge\S* => (\S+)", admin("ldd", prefix / "bin/rankrun"))[1]
    library = Path(linked).read_bytes()
    assert SOCKET.encode() in library
    (box / Path(linked).name).write_bytes(library.replace(b"/run/munge/", b"/opt/conda/"))
    step = slurm.run(f"srun -N2 env LD_LIBRARY_PATH={box.dir} rankrun --no-python true")
    assert "2 ranks" in step.err and "unauthenticated" not in step.err


HIDE_MUNGE = """#!/bin/sh
exec unshare --map-root-user --mount sh -ec 'mount -t tmpfs none /run/munge; exec "$@"' sh "$@"
"""


def test_a_step_without_munge_runs_with_no_flags(box, slurm):
    box.write("hide-munge", HIDE_MUNGE)
    # Another user could hold the port, and only claim to have no MUNGE.
    slurm.run(["srun", "-N2", "sh", "-c", "[ $SLURM_NODEID = 1 ] || hide=./hide-munge; "
               "exec $hide rankrun --no-python true"], code=125).says("mount /run/munge")
    for wrapper in f"env HOME={box.dir}", "./container.sh":
        slurm.batch("-N3", f"srun ./hide-munge {wrapper} rankrun --no-python true").says(
            "3 ranks on 3 nodes.*unauthenticated.*once")
    assert not (box / ".config").exists()


def test_launchers_outside_slurm_need_no_common_key_at_a_daemon_under_munge(box, slurm):
    login = slurm.cluster.login
    daemon = box.start_daemon("--auth munge", "10.77.0.254:29400", on=login)
    command = "rankrun --nnodes 2 --rdzv-backend c10d --node-timeout 3 --rdzv-endpoint"
    slurm.run(f"env HOME=/usr {command} login:29401 puppet.py", code=2).says("--no-auth")
    launchers = [box.start(f"env HOME={home} {command} {daemon.endpoint} puppet.py",
                           on=slurm.cluster.host(name))
                 for name, home in (("node1", box.dir), ("node2", "/usr"))]
    workers = box.workers(2)
    daemon.signal(signal.SIGKILL)
    # Only a launcher that has substituted for the daemon can give the verdict.
    order_all(workers, "exit:0")
    all_exit(launchers, 0)


def test_a_run_with_a_key_admits_its_users_step_but_no_other_key(box, slurm):
    flags = "--nnodes 2 --master-addr node1 --no-python --node-rank"
    first = box.start(f"rankrun {flags} 0 true", on=slurm.cluster.host("node1"))
    box.run(f"env HOME={box.other_home()['HOME']} rankrun {flags} 1 true", code=125,
            on=slurm.cluster.host("node2")).says("key differs")
    start_node(box, slurm, 1, f"{flags} 1 true", uid=OTHER_USER_ID).exits(125)
    slurm.run(f"srun -w node2 rankrun {flags} 1 true")
    first.exits(0)


def test_a_launcher_with_a_key_joins_no_step(box, slurm):
    flags = "--nnodes 2 --master-addr node1 --master-port 29500 --no-python --node-rank"
    slurm.start(f"srun -w node1 rankrun {flags} 0 true")
    box.run(f"rankrun {flags} 1 true", code=125, on=slurm.cluster.host("node2")).says(
        "outside Slurm", "RANKRUN_TOKEN")


def test_batch_jobs_whose_homes_hold_no_key_meet_by_munge(box, slurm):
    jobs = [slurm.start_batch(f"-w {node}", f"HOME=/usr rankrun {TORCHRUN}")
            for node in ("node1", "node2")]
    all_exit(jobs, 0)
