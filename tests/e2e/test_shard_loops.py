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
                assert shard != 3 or not first(shard), "bad row"
        in_threads(2, body)
    """)).says("shard 3 .*AssertionError: bad row")
    assert len({start.pid for start in starts(box)}) == 1
    assert_complete(box, 6)


def test_a_shard_that_is_left_by_a_break_is_not_done(box):
    box.run(f"{RUN} --shards 3 " + worker(box, """
        for shard in rankrun.shards():
            work(shard)
            if shard == 1:
                break
    """), code=1).says(r"1 of 3 shards failed: 1\n.*left at loop.py:\d+")
    assert results(box) == [0, 2]


@pytest.mark.parametrize("loop", ["shared", "iter(lambda: next(shared, None), None)"])
def test_the_exception_of_the_last_thread_is_reported(box, loop):
    box.run(f"{RUN} --shards 2 " + worker(box, f"""
        shared = rankrun.shards()
        def body():
            for shard in {loop}:
                work(shard)
                assert shard, "bad row"
        in_threads(1, body)
    """), code=1).says(r"1 of 2 shards failed: 0\n.*AssertionError: bad row")


def test_an_exception_that_a_pool_swallows_is_reported_with_its_line(box):
    script = worker(box, """
        from concurrent.futures import ThreadPoolExecutor
        def body():
            for shard in rankrun.shards():
                1 / shard
        with ThreadPoolExecutor() as pool:
            pool.submit(body)
    """)
    line = (box / script).read_text().splitlines().index("        1 / shard") + 1
    box.run(f"rankrun --shards 1 {script}", code=1).says(f"shard 0 .*left at loop.py:{line},")


@pytest.mark.parametrize("body, complaint", [
    ("list(rankrun.shards())", "cannot be made a list"),
    ("sorted(iter(rankrun.shards()))", "cannot be made a list"),
    ("import multiprocessing; multiprocessing.Pool(1).map(work, rankrun.shards())",
     "cannot be made a list"),
    ("for shard in rankrun.shards(): file = open(shard.out, 'w'); file.write('buffered')",
     "shard.out is still open for writing"),
], ids=["list", "sorted", "pool", "open file"])
def test_a_loop_that_would_finish_shards_too_early_ends_the_run(box, body, complaint):
    box.run(f"{RUN} --shards 100000 {worker(box, body)}", code=1).says(f"^rankrun: .*{complaint}")
    assert results(box) == []


def test_a_shard_that_is_first_used_after_its_turn_gets_a_warning(box):
    script = worker(box, "[shard.item for shard in [shard for shard in rankrun.shards()]]")
    box.run(f"rankrun --shards 2 {script}").says(r"loop.py:\d+: RuntimeWarning: .*done already")


def test_correct_uses_that_resemble_misuse_get_no_warning(box):
    launcher = box.run(f"{RUN} --shards 3 --quiet " + worker(box, """
        import mmap, operator
        shards, seen = rankrun.shards(), []
        operator.length_hint(shards)
        for shard in shards:
            work(shard)
            seen.append(shard)
            reader = open(shard.out)
            with open(shard.out, "r+b") as file:
                mapping = mmap.mmap(file.fileno(), 0)
        reader.close()
        print(*(shard.item for shard in seen))
    """))
    assert (launcher.out, launcher.err) == ("0 1 2\n", "")


def test_a_worker_that_is_stuck_in_a_shard_is_superseded_and_stopped(box):
    box.run(f"{RUN} --shards 10 --nproc-per-node 2 --speculate " + worker(box, """
        for shard in rankrun.shards():
            work(shard)
            if shard == 4 and first(shard):
                time.sleep(600)
    """))
    assert_complete(box, 10)


def test_each_shard_of_a_loop_has_an_empty_scratch_folder(box):
    box.run(f"{RUN} --shards 3 " + worker(box, """
        for shard in rankrun.shards():
            assert os.listdir(shard.scratch) == []
            os.mkdir(f"{shard.scratch}/parts")
            work(shard)
    """))
    assert_complete(box, 3)
    assert box.run("rankrun --shards 1 " + worker(box, """
        for shard in rankrun.shards():
            print(shard.scratch)
    """)).out == "None\n"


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
