"""Causes bursts of faults, and waits after each until the run is calm again.

A run is calm when every launcher that is up is a member, and as many as fit have all
their workers running in one attempt.

The seed decides the random choices. What they lead to also depends on the run's state,
such as who coordinates, so two runs of one seed begin alike but can drift apart.
"""

import json
import random
import signal
import time
from collections import Counter

from ..waiting import TIMEOUT_SECS, wait_until
from .faults import DROPPED_AFTER_SECS, NODE_TIMEOUT_SECS, WEIGHTS
from .ledger import WORKERS_PER_NODE, Ledger
from .node import Node, kill
from .survivable import ENDPOINT_HOSTS, MAX_NODES, MIN_NODES, NODES, Burst

COMMAND = (
    f"rankrun --nnodes {MIN_NODES}:{MAX_NODES} --nproc-per-node {WORKERS_PER_NODE} "
    f"--rdzv-backend c10d --rdzv-endpoint {','.join(ENDPOINT_HOSTS)} --rdzv-id chaos "
    f"--rdzv-conf last_call_timeout=1 --node-timeout {NODE_TIMEOUT_SECS} --max-restarts 100000 "
    "--restart-backoff off --verbose --no-python ./chaos_worker")

LONGEST_BURST = 10
# The share of faults that aim at the coordinator's node first.
COORDINATOR_SHARE = 0.3
# The status does not show the voters. They follow the members within three round trips,
# for which the run must stay calm this long.
CALM_SECS = 0.3


class Driver:
    def __init__(self, box, network, timeline, seed):
        self._box, self._timeline = box, timeline
        self.random = random.Random(seed)
        self.ledger = Ledger(box, timeline)
        self.nodes = [Node(box, host, COMMAND, timeline) for host in network.hosts(NODES)]
        self.second_switch = network.add_switch("switch2")
        self.burst = None
        self.counts = Counter()
        self._outages = []  # (when it ends, its description, the function that ends it)
        self._phase_changes = 0

    def run(self, faults):
        for node in self.nodes:
            node.start_launcher()
        self._wait_for_calm()
        while (left := faults - sum(self.counts.values())) > 0:
            self._cause_burst(min(left, self.random.randint(1, LONGEST_BURST)))
            self._wait_for_calm()
        self._finish()

    def choose(self, is_fit):
        return next(filter(is_fit, self._in_random_order()), None)

    def choose_loss(self, is_fit=lambda node: True):
        node = self.choose(
            lambda node: node.is_up and is_fit(node) and self.burst.allows_loss_of(node))
        if node:
            self.burst = self.burst.plus(lost=[node])
        return node

    def choose_outage(self, count, is_fit):
        nodes = [node for node in self._in_random_order() if node.is_up and is_fit(node)][:count]
        if not self.burst.plus(out_of_reach=nodes).is_survivable:
            return []
        self.burst = self.burst.plus(out_of_reach=nodes)
        return nodes

    def end_later(self, nodes, secs, end):
        names = self.describe(*nodes)
        self._outages.append((time.monotonic() + secs, names, end))
        return f"{names} for {secs:.1f} s"

    @staticmethod
    def describe(*nodes):
        return ", ".join(
            node.launcher.name + (f" (coordinator, {phase})" if (phase := node.launcher.phase)
                                  else "") for node in nodes)

    def _in_random_order(self):
        nodes = self.random.sample(self.nodes, len(self.nodes))
        if self.random.random() < COORDINATOR_SHARE:
            nodes.sort(key=lambda node: not node.launcher.phase)
        return nodes

    def _cause_burst(self, size):
        self.burst = Burst(frozenset(node.name for node in self.nodes if node.is_up))
        for number in range(size):
            if number > 0:
                self._wait_for_next_moment()
            if not self._cause_fault():
                return

    def _cause_fault(self):
        """Tries the kinds in a weighted random order, until one finds a target."""
        for fault in sorted(WEIGHTS, key=lambda fault: self.random.expovariate(WEIGHTS[fault])):
            if target := fault(self):
                self._timeline.note(f"{fault.__name__}: {target}")
                self.counts[fault.__name__] += 1
                return True
        return False

    def _wait_for_next_moment(self):
        """The next fault comes at once, a little later, or as soon as the run changes phase."""
        secs, ends_on_change = self.random.choice([
            (0, False), (self.random.uniform(0, 1), False), (DROPPED_AFTER_SECS + 0.5, True)])
        until, changes = time.monotonic() + secs, self._phase_changes
        self._wait(lambda: time.monotonic() >= until
                   or ends_on_change and (self._phase_changes > changes or self._is_idle()),
                   "the next fault's moment")

    def _is_idle(self):
        return not self._outages and not self._find_problem_in_workers()

    def _wait(self, condition, what, timeout=TIMEOUT_SECS):
        """All waiting goes through here, so outages end and the checks run at all times."""
        def observe_and_test():
            self._observe()
            return condition()

        wait_until(observe_and_test, what, timeout)

    def _observe(self):
        for outage in [outage for outage in self._outages if outage[0] <= time.monotonic()]:
            self._outages.remove(outage)
            _, names, end = outage
            end()
            self._timeline.note(f"the outage ends: {names}")
        for launcher in self._launchers():
            before = launcher.phase_changes
            launcher.read()
            self._phase_changes += launcher.phase_changes - before
        self.ledger.read()

    def _launchers(self):
        return [node.launcher for node in self.nodes if not node.launcher.has_ended]

    def _find_problem_in_workers(self):
        """Returns why the workers are not those of a calm run, or None."""
        attempt, launchers = self.ledger.newest, self._launchers()
        if leaving := [launcher.name for launcher in launchers if launcher.told_to_end]:
            return f"{leaving} have not exited"
        if not attempt or not attempt.all_alive:
            return "no attempt is running"
        if attempt.missing_ranks:
            return f"ranks {attempt.missing_ranks} of attempt {attempt.number} are missing"
        if gone := attempt.launchers - {launcher.name for launcher in launchers}:
            return f"the workers of {gone} have outlived their launchers"
        if len(attempt.launchers) != min(len(launchers), MAX_NODES):
            return f"attempt {attempt.number} has {len(attempt.launchers)} nodes"
        return None

    def _find_problem_in_status(self):
        """Returns why the coordinator's members are not just the nodes that are up, or None."""
        up = [node for node in self.nodes if node.is_up]
        coordinators = [node for node in up if node.launcher.phase]
        if [node.launcher.phase for node in coordinators] != ["running"]:
            return f"the coordinators are [{self.describe(*coordinators)}]"
        query = self._box.start("rankctl status --json", on=coordinators[0].host)
        code = query.wait()
        self._box.drop_transcript(query)
        if code != 0:
            return f"rankctl says: {query.err}"
        members = [(member["node"], member["state"]) for member in json.loads(query.out)["members"]]
        if (sorted(name for name, _ in members) != sorted(node.name for node in up)
                or any(state not in ("running", "spare") for _, state in members)):
            return f"the members are {members}"
        return None

    def _wait_for_calm(self):
        self._wait(lambda: not self._outages, "the outages to end")
        since, changes = time.monotonic(), None
        deadline = since + TIMEOUT_SECS

        def has_stayed_calm():
            nonlocal since, changes
            problem = self._find_problem_in_workers() or self._find_problem_in_status()
            assert not problem or time.monotonic() < deadline, (
                f"the run has not recovered in {TIMEOUT_SECS} s: {problem}")
            if problem or changes != self._phase_changes:
                since, changes = time.monotonic(), self._phase_changes
            return not problem and time.monotonic() - since >= CALM_SECS

        self._wait(has_stayed_calm, "the run to stay calm", 2 * TIMEOUT_SECS)
        self._timeline.note(f"calm: attempt {self.ledger.newest.number}, "
                            f"{len(self._launchers())} launchers")

    def _finish(self):
        """Lets the workers finish, after which every launcher must exit 0."""
        launchers = self._launchers()
        for launcher in launchers:
            launcher.told_to_end = True
        for worker in self.ledger.newest.workers.values():
            kill(worker.pid, signal.SIGUSR1)
        self._wait(lambda: not self._launchers(), "the run to end")
        for launcher in launchers:
            launcher.process.exits(0)
        self._box.assert_no_process_left()
