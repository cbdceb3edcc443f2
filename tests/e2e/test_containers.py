"""The launcher as a container's first process, and alone in an empty root."""

import os
import shutil
import signal

import pytest

from harness.isolation import USER_ID, require_root
from harness.nodes import all_exit, step_variables
from harness.process import children_of, descendants_of, process_state
from harness.waiting import wait_until

NEW_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc"]


def start_as_init(box, arguments):
    """Returns the container, and the launcher's pid as seen from outside."""
    require_root("a PID namespace")
    container = box.start(f"rankrun {arguments}", under=NEW_PID_NAMESPACE)
    box.workers(1)
    return container, children_of(container.pid)[0]


@pytest.mark.parametrize("orders, code", [("", 128 + signal.SIGTERM), ("exit_on:TERM", 0)])
def test_pid_1_handles_term(box, orders, code):
    container, init = start_as_init(box, f"puppet.py {orders}")
    os.kill(init, signal.SIGTERM)
    container.exits(code)


def test_pid_1_reaps_orphans_and_ignores_their_exit_codes(box):
    container, init = start_as_init(box, "puppet.py")
    before = descendants_of(init)
    # Leave an orphan that no worker started, as `docker exec` would.
    box.run("sh -c '(read -r _ <gate; exit 9) &'", under=[
        "sh", "-c", 'mkfifo -m 666 gate && exec "$@"', "sh",
        "nsenter", f"--target={init}", "--pid"])
    [orphan] = descendants_of(init) - before
    assert process_state(orphan)
    (box / "gate").write_text("\n")
    wait_until(lambda: descendants_of(init) == before, "the orphan to be reaped")
    box.workers()[0].order("exit:42")
    container.exits(42)


def test_the_orphans_of_a_worker_are_reaped(box):
    container, init = start_as_init(box, "puppet.py")
    before = descendants_of(init)
    box.workers()[0].order("leave_orphan")
    container.prints("orphaned")
    wait_until(lambda: descendants_of(init) == before, "the orphan to be reaped")
    box.workers()[0].order("exit:0")
    container.exits(0)


class EmptyRoot:
    """Holds the launcher alone, which is also the only worker that it can run."""

    def __init__(self, box, launcher):
        require_root("chroot")
        self._box, self.dir = box, box / "root"
        self.dir.mkdir()
        shutil.copy(launcher, self.dir / "rankrun")

    def start(self, arguments, **options):
        return self._box.start(
            f"/usr/sbin/chroot --userspec={USER_ID}:{USER_ID} {self.dir} "
            f"/rankrun {arguments}", uid=0, **options)


@pytest.fixture
def root(box, static_launcher):
    return EmptyRoot(box, static_launcher)


WORKER = "--no-python /rankrun --version"


def test_the_static_launcher_runs_in_an_empty_root(root):
    launcher = root.start(f"--nproc-per-node 2 {WORKER}").exits(0)
    assert launcher.out.count("rankrun") == 2
    launcher.says("cannot write in any temporary directory")
    assert len(launcher.err.splitlines()) == 2


def test_the_static_launcher_forms_a_step_in_empty_roots(root, network):
    hosts = network.hosts(2)
    launchers = [
        root.start(WORKER, on=host, env={
            **step_variables(node, 2, "node[1-2]"),
            "SLURM_LAUNCH_NODE_IPADDR": hosts[0].address})
        for node, host in enumerate(hosts)]
    all_exit(launchers, 0)[0].says("2 ranks on 2 nodes")


def test_the_static_launcher_reads_etc_hosts(root, network):
    hosts = network.hosts(2)
    (root.dir / "etc").mkdir()
    (root.dir / "etc/hosts").write_text(f"{hosts[0].address} head\n")
    all_exit([root.start(f"--nnodes 2 --node-rank {node} --master-addr head {WORKER}",
                         on=host, env={"RANKRUN_TOKEN": "sesame"})
              for node, host in enumerate(hosts)], 0)


def test_numa_binding_exits_2_without_sys(root):
    launcher = root.start(f"--numa-binding node {WORKER}").exits(2)
    launcher.says("--numa-binding", "mount /sys")
    assert launcher.out == ""


def test_the_static_file_is_rankctl_under_that_name(root):
    (root.dir / "rankctl").symlink_to("rankrun")
    launcher = root.start("--nproc-per-node 2 --no-python /rankctl allgather hello").exits(0)
    assert launcher.out.split() == ["hello"] * 4


def test_the_static_launcher_carries_the_probe(box, static_launcher):
    box.run(f"{static_launcher} puppet.py fail:boom", code=1).says(
        "^rankrun:.*ValueError: boom")
