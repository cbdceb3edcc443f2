"""The test's side of workers/record.py and workers/puppet.py."""

import json

from .process import process_state
from .waiting import wait_until


class Worker:
    """What one worker saw as it started. worker["NAME"] is a variable."""

    def __init__(self, record_path):
        self._path = record_path
        record = json.loads(record_path.read_text())
        self.env, self.args = record["env"], record["args"]
        self.host, self.pid, self.uid = record["host"], record["pid"], record["uid"]
        self.child_pid = record.get("child_pid")
        self.rank = int(self.env.get("RANK", -1))

    def __getitem__(self, name):
        return self.env[name]

    def __repr__(self):
        return f"<rank {self.rank} on {self.host}>"

    def order(self, order):
        """Has a puppet carry out an order, such as exit:42."""
        with open(self._path.with_suffix(".orders"), "a") as orders:
            orders.write(order + "\n")

    @property
    def signals(self):
        """The names of the signals that a puppet has counted, in order."""
        path = self._path.with_suffix(".signals")
        return path.read_text().split() if path.exists() else []

    @property
    def is_alive(self):
        return process_state(self.pid) is not None

    def wait_for_signals(self, *names):
        """Waits for the last of these signals; no others may have come before."""
        __tracebackhide__ = True
        wait_until(lambda: self.signals.count(names[-1]) >= names.count(names[-1]),
                   f"{self} to get {names}")
        assert self.signals == list(names)

    def wait_for_state(self, letters):
        wait_until(lambda: (process_state(self.pid) or "?") in letters,
                   f"{self} to be in state {letters}")

    def wait_for_end(self):
        wait_until(lambda: not self.is_alive, f"{self} to end")


def order_all(workers, order):
    for worker in workers:
        worker.order(order)


def values(workers, name):
    return [worker.env.get(name) for worker in workers]


def assert_world(workers, *sizes, hosts=None):
    """The workers form one run, with sizes[i] consecutive ranks on node i."""
    places = [(node, local) for node, size in enumerate(sizes) for local in range(size)]
    assert [worker.rank for worker in workers] == list(range(len(places)))
    for worker, (node, local) in zip(workers, places):
        expected = {
            "WORLD_SIZE": len(places), "GROUP_RANK": node, "LOCAL_RANK": local,
            "GROUP_WORLD_SIZE": len(sizes), "LOCAL_WORLD_SIZE": sizes[node],
        }
        assert {name: int(worker[name]) for name in expected} == expected
        if hosts:
            assert worker.host == hosts[node]
    for name in "MASTER_PORT", "TORCHELASTIC_RUN_ID":
        assert len(set(values(workers, name))) == 1
