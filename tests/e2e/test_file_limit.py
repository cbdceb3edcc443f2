"""The limit of open files."""

JOB = "rankrun --nproc-per-node 20 --tee 3 --no-python sh -c 'ulimit -Sn'"


def test_the_launcher_raises_its_own_limit_but_not_the_workers(box):
    launcher = box.run(f"prlimit --nofile=40:1000 {JOB}")
    assert [line.partition(":")[2] for line in launcher.out.splitlines()] == ["40"] * 20
    assert len(launcher.messages) == 1


def test_a_hard_limit_that_is_too_low_is_named(box):
    box.run(f"prlimit --nofile=40:60 {JOB}", 125).says(r"open files is 60\b.*ulimit -Hn")
