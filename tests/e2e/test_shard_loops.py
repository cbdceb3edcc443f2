"""rankrun.shards() gives the queue to a worker that lives on."""

import textwrap

import pytest

from harness.shards import assert_complete, results, started, starts

PROLOGUE = """
import os, sys, threading, time
import rankrun

def work(shard):
    with open("starts", "a") as file:
        file.write(f"{shard} {os.environ['RANK']} here {os.getpid()}\\n")
    if shard.out:
        with open(shard.out, "w") as file:
            file.write(f"{shard.index} begun\\n{shard.index} whole\\n")

def first(shard):
    try:
        return not os.mkdir(f"first{shard}")
    except FileExistsError:
        return False

def in_threads(count, body):
    threads = [threading.Thread(target=body) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
"""
RUN = "rankrun --shard-dir out"


def worker(box, body):
    box.write("loop.py", PROLOGUE + textwrap.dedent(body))
    return "loop.py"


def test_one_process_on_each_slot_takes_all_the_shards(box):
    items = [f"it's $item  {number} é" for number in range(40)]
    box.write("list", "\n".join(items))
    launcher = box.run("rankrun --nproc-per-node 2 --shards list " + worker(box, """
        for shard in rankrun.shards():
            work(shard)
            os.write(1, f"{shard} {shard.out} {shard.item}\\n".encode())
        os.write(1, b"the end\\n")
    """))
    assert len({start.pid for start in starts(box)}) <= 2
    assert sorted(launcher.out.splitlines()) == sorted(
        [f"{index} None {item}" for index, item in enumerate(items)] + ["the end"] * 2)


@pytest.mark.parametrize("loop", [
    "rankrun.shards()", "shared", "iter(lambda: next(shared, None), None)"])
def test_many_threads_each_hold_a_shard(box, loop):
    box.run(f"{RUN} --shards 200 " + worker(box, f"""
        shared, everyone = rankrun.shards(), threading.Barrier(50)
        def body():
            for count, shard in enumerate({loop}):
                if count == 0:
                    everyone.wait()
                work(shard)
        in_threads(50, body)
    """))
    assert started(box) == list(range(200))
    assert_complete(box, 200)


def test_an_exception_fails_its_shard_and_a_new_process_goes_on(box):
    box.run(f"{RUN} --shards 5 --max-restarts 1 " + worker(box, """
        for shard in rankrun.shards():
            work(shard)
            assert shard != 2, "bad row"
    """), code=1).says(r"1 of 5 shards failed: 2\n.*AssertionError: bad row")
    assert started(box) == [0, 1, 2, 2, 3, 4]
    assert results(box) == [0, 1, 3, 4]


def test_a_thread_that_dies_gives_its_shard_to_the_others(box):
    box.run(f"{RUN} --shards 6 --max-restarts 1 " + worker(box, """
        def body():
            for shard in rankrun.shards():
                work(shard)
                assert shard != 3 or not first(shard)
        in_threads(2, body)
    """)).says("shard 3 .*loop")
    assert len({start.pid for start in starts(box)}) == 1
    assert_complete(box, 6)


def test_a_shard_that_is_left_by_a_break_is_not_done(box):
    box.run(f"{RUN} --shards 3 " + worker(box, """
        for shard in rankrun.shards():
            work(shard)
            if shard == 1:
                break
    """), code=1).says("1 of 3 shards failed: 1")
    assert results(box) == [0, 2]


def test_a_worker_that_is_stuck_in_a_shard_is_overtaken_and_stopped(box):
    box.run(f"{RUN} --shards 10 --nproc-per-node 2 " + worker(box, """
        for shard in rankrun.shards():
            work(shard)
            if shard == 4 and first(shard):
                time.sleep(600)
    """))
    assert_complete(box, 10)


def test_a_failure_after_the_loop_fails_the_run(box):
    box.run(f"{RUN} --shards 2 " + worker(box, """
        for shard in rankrun.shards():
            work(shard)
        raise OSError("no summary")
    """), code=1).says("rankrun: .*OSError: no summary")
    assert_complete(box, 2)


def test_without_the_flag_it_says_what_is_missing(box):
    box.run("rankrun " + worker(box, "rankrun.shards()"), code=1).says("needs a run with --shards")


def test_a_barrier_is_refused_as_it_would_never_fill(box):
    box.run("rankrun --nproc-per-node 2 --shards 1 " + worker(box, "rankrun.barrier()"),
            code=1).says("with --shards, the ranks are no group")
