"""The launcher under an interactive shell on a real pseudo-terminal."""

import signal

from harness.terminal import CTRL_C, CTRL_Z
from harness.waiting import wait_until
from harness.workers import order_all

LAUNCH = "rankrun --nproc-per-node 2 --shutdown-timeout 600 puppet.py"


def test_ctrl_c_stops_the_job(box, terminal):
    terminal.enter(f"{LAUNCH} child")
    workers = box.workers(2)
    terminal.press(CTRL_C)
    assert terminal.exit_code() == 128 + signal.SIGINT
    assert not any(worker.is_alive for worker in workers)


def test_ctrl_c_arrives_once_and_a_second_one_kills(box, terminal):
    terminal.enter(f"{LAUNCH} count:INT:TERM")
    workers = box.workers(2)
    terminal.press(CTRL_C)
    for worker in workers:
        worker.wait_for_signals("INT")
        worker.order("say:still saving")
        terminal.shows("still saving")
        assert worker.signals == ["INT"]
    terminal.press(CTRL_C)
    assert terminal.exit_code() in (128 + signal.SIGINT, 128 + signal.SIGKILL)
    assert not any(worker.is_alive for worker in workers)


def test_ctrl_z_pauses_every_worker_and_fg_resumes_them(box, terminal):
    terminal.enter(LAUNCH)
    workers = box.workers(2)
    for _ in range(2):
        terminal.press(CTRL_Z)
        terminal.shows("Stopped")
        for worker in workers:
            worker.wait_for_state("T")
        terminal.enter("fg")
        for worker in workers:
            worker.wait_for_state("RS")
    order_all(workers, "exit:0")
    terminal.shows(LAUNCH)
    assert terminal.exit_code() == 0


def test_pdb_reads_the_keyboard(box, terminal):
    box.write("debug.py", """\
import os
answer = 6 * 7
if os.environ["RANK"] == "1":
    breakpoint()
# pdb stops at this line. It prints nothing that could come between pdb's lines.
del answer
""")
    terminal.enter("rankrun --nproc-per-node 2 debug.py")
    terminal.shows(r"\(Pdb\) ")
    terminal.enter("p answer")
    terminal.shows(r"42\s+\(Pdb\) ")
    terminal.enter("continue")
    assert terminal.exit_code() == 0


def test_a_progress_bar_is_drawn_as_it_is_written(box, terminal):
    box.write("bar.py", """\
import os
os.write(2, f"\\rterminal={all(map(os.isatty, range(3)))} 10%\\r20%".encode())
input()
""")
    terminal.enter("rankrun bar.py")
    terminal.shows("\rterminal=True 10%\r20%")
    terminal.enter("")
    assert terminal.exit_code() == 0


def test_closing_the_terminal_ends_the_job(box, terminal):
    terminal.enter(f"{LAUNCH} child")
    box.workers(2)
    terminal.hang_up()
    box.assert_no_process_left()


def test_under_nohup_the_job_outlives_the_terminal(box, terminal):
    terminal.enter("nohup rankrun --report r.json --shutdown-timeout 0 puppet.py &")
    worker = box.workers(1)[0]
    terminal.hang_up()
    wait_until(lambda: not terminal.shell.running, "the shell to end")
    worker.order("say:still here")
    worker.order("exit:0")
    box.wait_for_file("r.json")
    assert box.json("r.json")["exit_code"] == 0
    assert "still here" in (box / "nohup.out").read_text()
