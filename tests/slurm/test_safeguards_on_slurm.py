"""The warning of a checkpoint signal that would kill the job."""

from harness.workers import order_all

UNHANDLED = "no worker handles SIGUSR1"


def test_only_a_job_without_any_handler_is_warned_and_only_once(box, slurm):
    box.write("first_handles.sh", '#!/bin/sh\n[ $RANK = 0 ] && set -- count:USR1\n'
                                  'exec python3 puppet.py progress "$@"\n')
    srun = "srun -N2 --time=60 rankrun --checkpoint-signal USR1@1m"
    handled = slurm.start(f"{srun} --no-python ./first_handles.sh")
    # Python removes its handlers as it exits, and frameworks do so when their training ends.
    finishing = slurm.start(f"{srun} puppet.py count:USR1 progress remove_handler:USR1")
    box.workers(4)
    unhandled = slurm.start(f"{srun} puppet.py progress")
    unhandled.says(UNHANDLED)
    order_all(box.workers(6), "exit:0")
    assert unhandled.exits(0).err.count(UNHANDLED) == 1
    assert UNHANDLED not in handled.exits(0).err
    assert UNHANDLED not in finishing.exits(0).err
