"""--hold, rankctl restart and rankctl debug, from a terminal on the login host."""

import pytest

from harness.isolation import OTHER_USER_ID
from harness.terminal import CTRL_C, Terminal
from harness.workers import order_all


@pytest.fixture
def login_terminal(box, slurm):
    opened = Terminal(box, on=slurm.cluster.login)
    yield opened
    print(opened.screen)
    opened.hang_up()


def test_a_typo_is_fixed_without_losing_the_allocation(box, slurm, login_terminal):
    box.write("train.py", "print(lr)\n")
    step = slurm.start("srun -N2 --gpus-per-node=2 rankrun --hold 10m --report r.json train.py")
    command = step.says(r"run: (rankctl restart --job \d+\.0)$")[1]
    step.says("all 4 ranks: NameError")
    slurm.run(command, code=125, uid=OTHER_USER_ID)
    slurm.run(command.replace("restart", "status")).prints("held", "NameError")
    box.write("train.py", "print('mended')\n")
    login_terminal.enter(command)
    assert login_terminal.exit_code() == 0
    assert step.exits(0).out.count("mended") == 4
    assert step.err.count("all 4 ranks") == step.err.count("keeps its nodes") == 1
    first, second = box.json("r.json")["attempts"]
    assert (first["restarted_by_hand"], first["cause"]["line"], second["cause"]) == (True, 1, None)


def test_scancel_ends_a_hold(box, slurm):
    step = slurm.start("srun -N2 rankrun --hold 10m --report r.json puppet.py exit:42")
    slurm.run("scancel " + step.says(r"--job (\d+)")[1])
    step.wait()
    assert box.json("r.json")["exit_code"] == 42


def test_a_healthy_run_saves_before_its_restart_and_spends_none(box, slurm):
    slurm.start_batch("-N2 --time=30", "rankrun --max-restarts 1 --checkpoint-signal USR1@10m "
                      "puppet.py count:USR1")
    workers = box.workers(2)
    job = workers[0]["SLURM_JOB_ID"]
    box.forget_workers()
    slurm.run(f"rankctl restart --job {job}")
    for worker in workers:
        worker.wait_for_signals("USR1")
    order_all(workers, "exit:0")
    workers = box.workers(2)
    assert workers[0]["TORCHELASTIC_RESTART_COUNT"] == "1"
    slurm.run(f"rankctl status --job {job}").prints("0 of 1 restarts used")

    # These workers save and go on, so a second command ends the wait.
    box.forget_workers()
    slurm.run(f"rankctl restart --job {job}")
    workers[1].wait_for_signals("USR1")
    slurm.run(f"rankctl restart --job {job}")
    assert box.workers(2)[0]["TORCHELASTIC_RESTART_COUNT"] == "2"


@pytest.mark.parametrize("flags, body", [
    ("-N2 --ntasks-per-node=2", "srun rankrun"), ("-N2 --gpus-per-node=2", "rankrun")])
def test_a_rank_of_a_batch_job_is_debugged(box, slurm, login_terminal, flags, body):
    batch = slurm.start_batch(flags, f"exec 2>err; {body} --hold 10m "
                              "--hang-timeout 1 at_breakpoint.py 3")
    login_terminal.enter("until grep -o 'rankctl debug.*' err; do sleep 0.1; done")
    command = login_terminal.shows(r"(rankctl debug --job \d+ --rank 3)\s")[1]
    slurm.run(command, code=125, uid=OTHER_USER_ID)
    slurm.run(command.replace("rank 3", "rank 1"), code=1).says("not at a breakpoint.*: 3")
    slurm.run(command.replace("rank 3", "rank 4"), code=1).says("no rank 4")
    login_terminal.enter(command)
    login_terminal.shows(r"collective timeouts are not(?s:.*)\(Pdb\) ")
    slurm.run(command, code=1).says("another rankctl debug")
    login_terminal.enter("!import time; time.sleep(3); loss *= 2; print('now', loss)")
    login_terminal.shows(r"now 6\.5\s+\(Pdb\) ")
    login_terminal.press("c\n" if "srun" in body else CTRL_C)
    batch.exits(0).prints("rank 3 ends with loss 6.5")
