"""A c10d run of puppets, with one launcher on each host of a small network."""

import json

from .attempts import next_attempt, number_of, overlap_checker, wait_for_attempt
from .nodes import all_exit
from .waiting import wait_until
from .workers import assert_world, order_all, values

NODE_TIMEOUT = 4


class ElasticJob:
    def __init__(self, box, hosts):
        self.box, self.hosts = box, {host.name: host for host in hosts}
        self.launchers = {}
        self.command = overlap_checker(box)
        self.flags = ""
        self.shared_report = None

    def start(self, flags, *names, endpoint="node1", conf="last_call_timeout=600"):
        self.flags = (f"--rdzv-backend c10d --rdzv-endpoint {endpoint} --rdzv-conf {conf} "
                      f"--node-timeout {NODE_TIMEOUT} --verbose {flags}")
        self.add(*names)

    def add_together(self, *names):
        for name in names:
            report = self.shared_report or f"{name}.json"
            self.launchers[name] = self.box.start(
                f"rankrun {self.flags} --report {report} {self.command}", on=self.hosts[name])

    def add(self, *names):
        for name in names:
            self.add_together(name)
            self.launchers[name].says("reached")

    def wait_for_voters(self, count):
        for launcher in self.launchers.values():
            launcher.says(f"has {count} voters")

    def wait_for_members(self, count):
        """Waits until node2's coordinator is in touch with so many."""
        def states():
            asked = self.box.start("rankctl status --json", on=self.hosts["node2"])
            asked.wait()
            self.box.drop_transcript(asked)
            return [member["state"] for member in json.loads(asked.out or "{}").get("members", [])]

        wait_until(lambda: sum(state in ("running", "spare") for state in states()) == count,
                   f"{count} launchers to be in one run")

    def settles(self, size, names=None):
        """Waits for a running attempt of this size, however many attempts that takes."""
        __tracebackhide__ = True

        def running():
            workers = [worker for worker in self.box.workers() if worker.is_alive]
            return (values(workers, "WORLD_SIZE") == [str(size)] * size
                    and (not names or {worker.host for worker in workers} == set(names))
                    and workers)

        workers = wait_until(running, f"a world of {size} on {names or 'any nodes'}")
        assert_world(workers, *[1] * size)
        return workers

    def settles_on(self, *names):
        __tracebackhide__ = True
        return self.settles(len(names), names)

    def next_attempt(self, after):
        __tracebackhide__ = True
        return wait_for_attempt(self.box, number_of(after[0]) + 1)

    def runs_on(self, *names, after=None):
        __tracebackhide__ = True
        return next_attempt(self.box, list(names), after)

    def finishes(self, workers, *names):
        order_all(workers, "exit:0")
        all_exit([self.launchers[name] for name in names], 0)
