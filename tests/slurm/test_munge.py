"""Without a token, MUNGE admits only the job's own user."""

from harness.isolation import OTHER_USER_ID
from harness.nodes import all_exit, step_variables


def test_another_user_cannot_take_a_place(box, slurm):
    def start(node, **options):
        return box.start("rankrun --no-python true",
                         on=slurm.cluster.host(f"node{node + 1}"),
                         env=step_variables(node, 2, "node[1-2]"), **options)

    first = start(0)
    start(1, uid=OTHER_USER_ID).exits(125)
    all_exit([start(1), first], 0)
