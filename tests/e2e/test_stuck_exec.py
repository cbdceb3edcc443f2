"""A program on a file server that does not answer."""

import fcntl
import shutil
import signal

import pytest


@pytest.mark.parametrize("number, code", [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_workers_that_hang_in_exec_can_be_stopped(box, number, code):
    shutil.copy("/bin/true", box / "program")
    with open(box / "program") as program:
        # Whoever opens the file now waits for us. The signal is SIGURG, which is ignored by
        # default.
        fcntl.fcntl(program, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(program, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        launcher = box.start("rankrun --verbose --nproc-per-node 3 --no-python ./program")
        launcher.says("rank 2 has pid")
        launcher.signal(number)
        launcher.exits(code)
        box.assert_no_process_left()
