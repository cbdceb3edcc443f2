"""The warning of a checkpoint signal that would kill the job."""

from harness.workers import order_all

UNHANDLED = "no worker handles SIGUSR1"


def test_only_a_job_without_any_handler_is_warned_and_only_once(box, slurm):
    box.write("first_handles.sh", '#!/bin/sh\n[ $RANK = 0 ] && set -- count:USR1\n'
                                  'exec python3 puppet.py "$@" progress\n')
    srun = "srun -N2 --time=60 rankrun --checkpoint-signal USR1@1m"
    handled = slurm.start(f"{srun} --no-python ./first_handles.sh")
    box.workers(2)
    unhandled = slurm.start(f"{srun} puppet.py progress")
    unhandled.says(UNHANDLED)
    order_all(box.workers(4), "exit:0")
    assert unhandled.exits(0).err.count(UNHANDLED) == 1
    assert UNHANDLED not in handled.exits(0).err
