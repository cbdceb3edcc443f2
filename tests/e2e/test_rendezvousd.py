"""Runs whose coordinator is the daemon."""

import signal

import pytest

from harness.isolation import require_root
from harness.nodes import all_exit
from harness.ports import hold_port
from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.workers import assert_world, order_all, values

TOKEN = {"RANKRUN_TOKEN": "correct-horse-battery-staple"}


def join(box, daemon, arguments, **options):
    return box.start("rankrun --nnodes 2 --rdzv-backend c10d "
                     f"--rdzv-endpoint {daemon.endpoint} {arguments}", **options)


def test_pytorch_runs_with_the_daemon_on_a_third_host(box, network, new_torch):
    *nodes, head = network.hosts(3)
    daemon = box.start_daemon(listen=f"{head.address}:0", on=head)
    launchers = [join(box, daemon, "all_reduce.py", on=node) for node in nodes]
    all_exit(launchers, 0, timeout=TORCH_TIMEOUT_SECS)
    assert [launcher.out for launcher in launchers] == ["sum 3\n"] * 2


def test_runs_share_the_daemon_and_fail_apart(box):
    daemon = box.start_daemon()
    launchers = {run: [join(box, daemon, f"--rdzv-id {run} puppet.py") for _ in range(2)]
                 for run in "ab"}
    workers = {run: [worker for worker in box.workers(4)
                     if worker["TORCHELASTIC_RUN_ID"] == run] for run in "ab"}
    workers["a"][1].order("exit:42")
    all_exit(launchers["a"], 42)
    assert_world(workers["b"], 1, 1)
    order_all(workers["b"], "exit:0")
    all_exit(launchers["b"], 0)


def test_a_run_id_is_free_again_after_its_run(box):
    daemon = box.start_daemon()
    for code in 3, 0:
        all_exit([join(box, daemon, f"--rdzv-id job puppet.py exit:{code}")
                  for _ in range(2)], code)


def test_the_static_form_reaches_the_daemon(box, network):
    *nodes, head = network.hosts(3)
    daemon = box.start_daemon(listen=f"{head.address}:0", on=head)
    all_exit([box.start(f"rankrun --nnodes 2 --rdzv-endpoint {daemon.endpoint} "
                        f"--node-rank {1 - number} reach_master.py", on=node)
              for number, node in enumerate(nodes)], 0)
    assert_world(box.workers(), 1, 1, hosts=["node2", "node1"])
    assert values(box.workers(), "MASTER_ADDR") == [nodes[1].address] * 2


def test_a_killed_member_ends_its_run_but_not_the_daemon(box):
    daemon = box.start_daemon()
    killed, other = [join(box, daemon, "puppet.py") for _ in range(2)]
    box.workers(2)
    killed.signal(signal.SIGKILL)
    other.exits(125, timeout=10)
    assert daemon.running


@pytest.mark.parametrize("flags, env", [("--token-file token", {}), ("", TOKEN)],
                         ids=["file", "variable"])
def test_a_daemon_with_a_token_admits_only_its_holders(box, flags, env):
    box.write("token", TOKEN["RANKRUN_TOKEN"]).chmod(0o600)
    daemon = box.start_daemon(flags, env=env)
    join(box, daemon, "record.py").exits(125).says("token")
    all_exit([join(box, daemon, "record.py", env=TOKEN) for _ in range(2)], 0)


def test_noise_does_not_disturb_the_daemon(box):
    daemon = box.start_daemon()
    box.start(f"python3 try_port.py {daemon.endpoint} hold").prints("holding")
    box.run(f"python3 try_port.py {daemon.endpoint} noise")
    all_exit([join(box, daemon, "record.py") for _ in range(2)], 0)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_signal_ends_the_daemon_cleanly(box, number):
    daemon = box.start_daemon()
    daemon.signal(number)
    daemon.exits(0)


def test_the_address_can_come_from_a_config_file(box):
    box.write("d.yaml", "listen: 127.0.0.2:0\n")
    box.start("rendezvousd --config d.yaml").says(r"listening on 127\.0\.0\.2:[1-9]")


@pytest.mark.parametrize("flags, fact", [
    ("--listen 127.0.0.1:70000", "70000"), ("--frobnicate", "--frobnicate"),
    ("--token-file absent", "absent"), ("--config d.yaml", "d.yaml:2"),
])
def test_bad_input_exits_2(box, flags, fact):
    box.write("d.yaml", "# a slip of the finger\nlisen: 127.0.0.1:0\n")
    box.run(f"rendezvousd {flags}", code=2).says(fact)


@pytest.mark.parametrize("flags", ["--listen", "--listen 127.0.0.1:0 --metrics"])
def test_a_port_that_is_taken_is_in_the_error(box, flags):
    with hold_port() as other:
        port = other.getsockname()[1]
        daemon = box.start(f"rendezvousd {flags} 127.0.0.1:{port}")
        assert daemon.wait() > 0
    daemon.says(f"cannot .*:{port}")


@pytest.mark.parametrize("flags", ["--listen", "--listen 127.0.0.1:0 --metrics"])
def test_a_name_that_is_unknown_is_in_the_error(box, flags):
    require_root("a resolver that asks no server")
    daemon = box.start(f"rendezvousd {flags} nowhere.invalid:0")
    assert daemon.wait() > 0
    daemon.says("cannot listen on nowhere.invalid")
