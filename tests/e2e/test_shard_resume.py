"""Which runs may go on in a --shard-dir, and what they say of its results."""

import os

import pytest

from harness.nodes import all_exit, start_static, step_variables
from harness.shards import Gate, assert_complete, command, results, started, starts

RUN = "rankrun --standalone --shards 3 --shard-dir out"
FAIL_LAST = "((shard < 2)) || [[ -e mended ]] || exit 1"


def leave_unfinished(box, arguments=""):
    script = command(box, FAIL_LAST)
    box.run(f"{RUN} {script} {arguments}", code=1)
    box.write("mended", "")
    return script


@pytest.mark.parametrize("old, new", [
    ("--size 1", "--size 2"), ("a b", "'a b'"), ("a", "a ''"), ("x" * 900 + "1", "x" * 900 + "2"),
], ids=["value", "quotes", "empty word", "long"])
def test_other_arguments_are_refused_and_both_commands_are_shown(box, old, new):
    script = leave_unfinished(box, old)
    box.run(f"{RUN} {script} {new}", code=2).says(
        f"out holds the results of a different command: .*{old[-20:]}`.*{new[-20:]}`"
        ".*--allow-new-command")
    assert started(box) == [0, 1, 2]


def test_another_script_of_the_same_name_is_refused(box):
    leave_unfinished(box)
    box.write("v2/shard.sh", "#!/bin/sh\n")
    for launch in f"{RUN} --no-python v2/", f"env -C v2 {RUN} --shard-dir ../out --no-python ./":
        box.run(f"{launch}shard.sh", code=2).says("work/shard.sh`.*work/v2/shard.sh`")


def test_a_command_with_control_characters_is_kept_and_shown_as_text(box):
    odd = "'two\nlines \x1b[2J'"
    script = leave_unfinished(box, odd)
    box.run(f"{RUN} {script}", code=2).says(r"two\\x0alines \\x1b")
    box.run(f"{RUN} {script} {odd}")


def test_the_flag_keeps_the_results_and_hands_the_folder_to_the_new_command(box):
    script = leave_unfinished(box, "old")
    box.run(f"{RUN} --allow-new-command {script} new").says("2 of 3 shards")
    box.run(f"{RUN} {script} new")
    box.run(f"{RUN} {script} old", code=2)
    assert_complete(box, 3)


def test_other_flags_and_an_edited_script_are_the_same_command(box):
    leave_unfinished(box)
    launcher = box.run(f"{RUN} --nproc-per-node 2 --max-restarts 1 --quiet {command(box)}")
    assert launcher.messages == ["rankrun: 2 of 3 shards are finished in out, and are skipped"]
    assert_complete(box, 3)


def test_the_script_and_the_folder_may_move(box):
    leave_unfinished(box, "--size 1")
    copy = box.write("job4712/shard.sh", (box / "shard.sh").read_text())
    (box / "out").rename(box / "moved")
    box.run(f"rankrun --shards 3 --shard-dir moved --no-python {copy} --size 1")
    assert_complete(box, 3, "moved")


def test_a_command_that_made_no_result_can_be_replaced_by_many_nodes_at_once(box):
    box.run(f"{RUN} --no-python false", code=1)
    all_exit(start_static(box, f"--shards 3 --shard-dir out {command(box)}", count=6), 0)
    box.run(f"{RUN} --no-python false", code=2)
    assert_complete(box, 3)


def test_a_command_that_is_still_at_its_first_shard_cannot_be_replaced(box):
    gate = Gate(box)
    script = command(box, "pass gate")
    first = box.start(f"{RUN} {script} --seed 1")
    starts(box, 1)
    box.run(f"{RUN} {script} --seed 2", code=2).says("in use by a different command.*--seed 1")
    gate.open()
    first.exits(0)
    assert_complete(box, 3)


def write_folder_of_first_release(box):
    """Writes the folder that the first release leaves when it is killed during shard 1."""
    box.write("list", "a.csv\nb.csv\nc.csv\n")
    box.write("out/.rankrun-list", "3 items (digest f72d58dad5d158151a2c7fd3)\n")
    box.write("out/.rankrun-drafts/1.4cdaa759149e52b7/1", "1 begun\n")
    box.write("out/0", "0 begun\n0 whole\n")
    return f"--shards list --shard-dir out {command(box)}"


def test_a_step_finishes_a_folder_of_the_first_release_and_warns_once(box, network):
    arguments = write_folder_of_first_release(box)
    launchers = [box.start(f"rankrun {arguments}", on=host,
                           env=step_variables(node, 3, "node[1-3]"))
                 for node, host in enumerate(network.hosts(3))]
    said = "".join(launcher.err for launcher in all_exit(launchers, 0))
    assert said.count("does not say which command") == said.count("1 of 3 shards") == 1
    assert started(box) == [1, 2]
    assert_complete(box, 3)
    box.run(f"rankrun {arguments} other", code=2)


def test_a_finished_folder_of_the_first_release_may_be_read_only(box):
    arguments = write_folder_of_first_release(box)
    for shard in 1, 2:
        box.write(f"out/{shard}", f"{shard} begun\n{shard} whole\n")
    for folder, _, _ in os.walk(box / "out"):
        os.chmod(folder, 0o555)
    box.run(f"rankrun {arguments}").says("3 of 3 shards")
    assert (started(box), results(box)) == ([], [0, 1, 2])
