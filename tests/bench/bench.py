"""bench.py RANKRUN [ROW...]: measures the launcher beside its peers."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import launching
import slurm_step
import training
from figures import HEADING
from harness.isolation import IS_ROOT, isolate_names, isolate_network
from harness.pytorch import NEW_TORCH

ROWS = {
    "start": launching.start_row,
    "memory": launching.memory_row,
    "tee": launching.tee_row,
    "nodes": launching.nodes_row,
    "slurm": slurm_step.step_row,
    "ddp": training.short_job_row,
    "training": training.training_rows,
}


def main():
    rows = sys.argv[2:] or ROWS
    if len(sys.argv) < 2 or {*rows} - {*ROWS}:
        sys.exit(f"{__doc__}\nrows: {' '.join(ROWS)}")
    rankrun = os.path.abspath(sys.argv[1])
    os.environ["PATH"] = f"{NEW_TORCH}/bin:{os.environ['PATH']}"
    torchrun = shutil.which("torchrun")
    if not torchrun:
        sys.exit("bench: needs torchrun; run contrib/setup.sh")
    with tempfile.TemporaryDirectory() as folder:
        # torchrun never removes what it puts there.
        os.environ["TMPDIR"] = folder
        os.chdir(folder)
        if IS_ROOT:
            isolate_names(Path(folder))
            isolate_network()
        print(HEADING)
        for row in rows:
            ROWS[row](rankrun, torchrun)


if __name__ == "__main__":
    main()
