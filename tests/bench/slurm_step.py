"""A step of 8 nodes with 4 workers each, on the tests' cluster.

bench.py runs this file again as a program, inside an allocation there.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from figures import print_gain, print_row
from harness.cluster import LAB, Cluster
from harness.isolation import IS_ROOT, admin
from launching import median_for_each, run_msecs

NODES = 8
WORKERS = 4
ROUNDS = 15
TORCHRUN_ROUNDS = 3
OVERHEAD_TARGET = 1.25


def time_steps(rankrun, torchrun):
    on_each_node = ["srun", f"--ntasks={NODES}", "--ntasks-per-node=1",
                    f"--cpus-per-task={WORKERS}"]
    workers = [f"--nproc-per-node={WORKERS}", "--no-python", "/bin/true"]
    meeting = [f"--nnodes={NODES}", "--rdzv-backend=c10d", "--rdzv-endpoint=node1:29400"]
    return [
        *median_for_each(run_msecs, [[*on_each_node, rankrun, *workers], ["srun", "/bin/true"]],
                         ROUNDS),
        *median_for_each(run_msecs, [[*on_each_node, torchrun, *meeting, *workers]],
                         TORCHRUN_ROUNDS),
    ]


def step_row(rankrun, torchrun):
    title = f"a Slurm step of {NODES} nodes x {WORKERS}, ms"
    if not IS_ROOT:
        print(f"{title}: skipped, as the cluster needs root")
        return
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(folder), NODES, gpus=0)
        try:
            ours, bare, theirs = json.loads(admin(
                LAB, "exec", folder, "salloc", "--quiet", f"--nodes={NODES}",
                f"--ntasks-per-node={WORKERS}", sys.executable, "-B", __file__, rankrun, torchrun,
                env={**os.environ, "PYTHONPATH": str(LAB.parents[1])}))
        finally:
            cluster.close()
    print_gain(title, ours, theirs, 50)
    print_row(title, ours, "bare srun", bare, f"{ours / bare:.2f}x",
              f"{OVERHEAD_TARGET}x its time or less", ours / bare <= OVERHEAD_TARGET)


if __name__ == "__main__":
    print(json.dumps(time_steps(*sys.argv[1:])))
