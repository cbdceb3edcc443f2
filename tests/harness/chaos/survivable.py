"""Decides which faults the run must survive, so that the test causes only those.

A quorum is all the working nodes, or most of the voters with a working one among them.
A burst of faults begins in a calm run, where the voters are the launchers that are up.
From then on it depends on races who votes and who works, so this takes the worst case:

- A launcher that is lost still votes until the run is calm again, and so does a new one.
- A launcher that has been out of reach may have been dropped, and so gives no vote.

Outages alone are always survivable, even of every node, because all of them end.
"""

from dataclasses import dataclass, replace

NODES = 10
MIN_NODES, MAX_NODES = 3, 8
ENDPOINT_HOSTS = ("node1", "node2", "node3")


@dataclass(frozen=True)
class Burst:
    """The names of the nodes that the faults have hit since the run was last calm."""

    voters: frozenset
    lost: frozenset = frozenset()
    out_of_reach: frozenset = frozenset()
    returned: frozenset = frozenset()

    def plus(self, **hit):
        return replace(self, **{effect: getattr(self, effect) | {node.name for node in nodes}
                                for effect, nodes in hit.items()})

    @property
    def is_survivable(self):
        return self._keeps_quorum() and self._newcomers_find_the_run()

    def _keeps_quorum(self):
        if not self.lost:
            return True
        sure = len(self.voters - self.lost - self.out_of_reach)
        possible = len(self.voters) + len(self.returned)
        # The others are then fewer than MAX_NODES, so a working node is among the sure ones.
        return 2 * sure > possible and sure >= MIN_NODES

    def _newcomers_find_the_run(self):
        if not self.returned:
            return True
        # The survivors call the first host, and a member on another one redirects newcomers.
        first_is_back = ENDPOINT_HOSTS[0] in self.returned
        if not first_is_back and not (self.voters - self.lost).intersection(ENDPOINT_HOSTS):
            return False
        # Enough fresh launchers that no survivor can reach begin a run of their own.
        return not (first_is_back and len(self.returned) >= MIN_NODES and self.out_of_reach)

    def allows_loss_of(self, node):
        """A node may be lost and return in one burst, but it is not lost again."""
        return node.name not in self.returned and self.plus(lost=[node]).is_survivable
