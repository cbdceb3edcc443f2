"""Checks the ranks of every attempt, from the lines that workers/chaos_worker.c writes."""

from collections import namedtuple

from ..process import process_state
from .timeline import Tail

WORKERS_PER_NODE = 2

Start = namedtuple("Start", "launcher pid attempt rank group_rank local_rank world_size master")


class Attempt:
    def __init__(self, first):
        self.number, self.world_size, self._master = first.attempt, first.world_size, first.master
        self.workers = {}

    def add(self, worker):
        assert worker.rank not in self.workers, (
            f"a rank is doubled: {self.workers[worker.rank]} and {worker}")
        assert (worker.world_size, worker.master) == (self.world_size, self._master), (
            f"two worlds have one attempt number: {worker} and {self.workers}")
        assert worker.rank == worker.group_rank * WORKERS_PER_NODE + worker.local_rank, (
            f"a rank does not match its group rank and local rank: {worker}")
        assert 0 <= worker.rank < self.world_size, f"a rank is outside its world: {worker}"
        for other in self.workers.values():
            assert (other.launcher == worker.launcher) == (other.group_rank == worker.group_rank), (
                f"a group rank is not one launcher's: {other} and {worker}")
        self.workers[worker.rank] = worker

    @property
    def missing_ranks(self):
        """A fault can end an attempt before all have started, so this is no failure yet."""
        return sorted(set(range(self.world_size)) - set(self.workers))

    @property
    def launchers(self):
        return {worker.launcher for worker in self.workers.values()}

    @property
    def all_alive(self):
        return all(process_state(worker.pid) for worker in self.workers.values())


class Ledger:
    def __init__(self, box, timeline):
        self._tail, self._timeline = Tail(box.write("events", "")), timeline
        self.newest = None
        self.attempt_count = 0

    def read(self):
        for line in self._tail.new_lines():
            kind, launcher, *fields = line.split()
            assert kind != "overlap", (
                f"attempts overlap: {launcher} has started attempt {fields[0]} "
                f"while a process of attempt {fields[1]} is alive")
            self._add(Start(launcher, *map(int, fields[:-1]), fields[-1]))

    def _add(self, worker):
        if worker.local_rank == 0:
            self._timeline.log(worker.launcher, f"worker: attempt {worker.attempt}, "
                                                f"rank {worker.rank} of {worker.world_size}")
        if not self.newest or worker.attempt > self.newest.number:
            self.newest = Attempt(worker)
            self.attempt_count += 1
        assert worker.attempt == self.newest.number, (
            f"attempts are out of order: {worker} has started after attempt {self.newest.number}")
        self.newest.add(worker)
