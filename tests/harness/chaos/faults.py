"""The kinds of fault. Each takes the driver, and returns what it has done.

It returns None, and does nothing, if it finds no target that the run must survive.
"""

import signal

from ..process import children_of, descendants_of
from .node import kill

NODE_TIMEOUT_SECS = 1
# A silent node is dropped 2.5 s after the node timeout, when its workers are surely dead.
DROPPED_AFTER_SECS = NODE_TIMEOUT_SECS + 2.5


def outage_secs(driver):
    """Too short to matter, near the end of the workers' lease, or longer than that."""
    return driver.random.uniform(*driver.random.choice([
        (0.1, NODE_TIMEOUT_SECS), (NODE_TIMEOUT_SECS, DROPPED_AFTER_SECS),
        (DROPPED_AFTER_SECS, DROPPED_AFTER_SECS + 2)]))


def kill_launcher(driver):
    if node := driver.choose_loss():
        node.launcher.end_with(signal.SIGKILL)
        return driver.describe(node)


def kill_launcher_and_keeper(driver):
    if node := driver.choose_loss():
        node.launcher.kill_with(children_of)
        return driver.describe(node)


def crash_node(driver):
    if node := driver.choose_loss(lambda node: not node.is_cut_off):
        node.host.unplug()
        node.launcher.kill_with(descendants_of)
        return driver.describe(node)


def terminate_launcher(driver):
    if node := driver.choose_loss():
        node.launcher.end_with(signal.SIGTERM)
        return driver.describe(node)


def crash_worker(driver):
    pids = {worker.launcher: worker.pid for worker in driver.ledger.newest.workers.values()}
    # A second failure could get the node set aside, and the run would then stay smaller.
    node = driver.choose(lambda node: node.is_up and not node.launcher.has_lost_a_worker
                         and node.launcher.name in pids)
    if node and pids[node.launcher.name] in descendants_of(node.launcher.process.pid):
        node.launcher.has_lost_a_worker = True
        kill(pids[node.launcher.name])
        return driver.describe(node)


def stop_launcher(driver):
    """The keeper runs on, and must kill the workers when their lease ends."""
    if not (nodes := driver.choose_outage(1, lambda node: not node.launcher.is_stopped)):
        return None
    launcher = nodes[0].launcher

    def resume():
        launcher.signal(signal.SIGCONT)
        launcher.is_stopped = False

    launcher.signal(signal.SIGSTOP)
    launcher.is_stopped = True
    return driver.end_later(nodes, outage_secs(driver), resume)


def cut_off(driver, count, cut, mend):
    if not (nodes := driver.choose_outage(count, lambda node: not node.is_cut_off)):
        return None

    def mend_all():
        for node in nodes:
            mend(node.host)
            node.is_cut_off = False

    for node in nodes:
        cut(node.host)
        node.is_cut_off = True
    return driver.end_later(nodes, outage_secs(driver), mend_all)


def unplug(driver, count):
    return cut_off(driver, count, lambda host: host.unplug(), lambda host: host.plug_in())


def flap_link(driver):
    return unplug(driver, 1)


def flap_every_link(driver):
    return unplug(driver, sum(node.is_up for node in driver.nodes))


def partition(driver):
    """The nodes that are cut off still reach each other, and those of another partition."""
    return cut_off(driver, driver.random.randint(2, 5),
                   lambda host: host.move_to(driver.second_switch), lambda host: host.move_back())


def return_node(driver):
    node = driver.choose(lambda node: node.launcher.has_ended and not node.is_cut_off
                         and driver.burst.plus(returned=[node]).is_survivable)
    if node:
        driver.burst = driver.burst.plus(returned=[node])
        node.host.plug_in()
        node.start_launcher()
        return node.launcher.name


# How often each is tried. Returns outweigh the losses, so that most nodes are up.
WEIGHTS = {
    kill_launcher: 3, kill_launcher_and_keeper: 3, crash_node: 3, terminate_launcher: 3,
    crash_worker: 3, stop_launcher: 2, flap_link: 3, flap_every_link: 0.3, partition: 2,
    return_node: 16,
}
