"""--xgboost, with real XGBoost."""

import re

import pytest

from harness.nodes import all_exit, start_static
from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.shards import Gate


def boosters(box):
    return {path.stem: path.read_bytes() for path in box.dir.glob("*.ubj")}


def test_two_contexts_give_the_booster_that_xgboosts_own_tracker_gives(box, network, new_torch):
    for node in 0, 1:
        box.write(f"node{node}.yaml", f"launch:\n  nproc_per_node: {2 - node}\n")
    launchers = start_static(box, "--config nodeNODE.yaml --xgboost boost.py bare given shared",
                             hosts=network.hosts(2))
    first, second = all_exit(launchers, 0, timeout=TORCH_TIMEOUT_SECS)
    assert len(boosters(box)) == 9 and len(set(boosters(box).values())) == 1
    assert re.findall(r"^\[(\d)\]\t(\w+)-rmse", first.out, re.MULTILINE) == [
        (tree, way) for way in ("bare", "given") for tree in "012"]
    assert "rmse" not in second.out


def test_under_env_rank_0_starts_the_tracker(box, network, new_torch):
    launchers = start_static(box, "--xgboost=env boost.py own", hosts=network.hosts(2, "fd00::"))
    all_exit(launchers, 0, timeout=TORCH_TIMEOUT_SECS)
    assert boosters(box)["own-0"] == boosters(box)["own-1"]


def test_a_rank_that_never_opens_the_context_is_named(box, new_torch):
    box.write("job.sh", '#!/bin/sh\n[ "$RANK" = 1 ] || exec python boost.py bare\n')
    launcher = box.run("rankrun --xgboost --nproc-per-node 2 --no-python ./job.sh", code=1,
                       timeout=TORCH_TIMEOUT_SECS)
    launcher.says("rank 0 cannot open .*rank 1 .* exited", "XGBoostError")


VISITOR = """\
import json, os, socket, struct, sys

def visit(payload):
    with socket.create_connection(
            (os.environ["DMLC_TRACKER_URI"], int(os.environ["DMLC_TRACKER_PORT"]))) as line:
        line.sendall(struct.pack("i", 0xff99))
        line.recv(4)
        line.sendall(payload)

def command(**fields):
    texts = [json.dumps(part).encode() for part in ({"rank": 0}, fields)]
    visit(b"".join(struct.pack("i", len(text)) + text for text in texts))

visit(struct.pack("i", -1))
command(cmd=4, msg="x" * 100000)
command(cmd=3, msg="out of luck")
command(cmd=4, msg="short")
command(cmd=2)
"""


@pytest.mark.parametrize("flags", ["", "--redirects 1 --log-dir logs"])
def test_printed_lines_go_in_order_where_the_ranks_output_goes(box, flags):
    box.write("visitor.py", VISITOR)
    launcher = box.run(f"rankrun --xgboost {flags} visitor.py")
    launcher.says("rank 0 .*cannot read", "rank 0 .*out of luck")
    logs = [path.read_text() for path in box.dir.glob("logs/**/stdout.log")]
    expected = "x" * 100000 + "\nshort\n"
    assert [launcher.out, *logs] == (["", expected] if flags else [expected])


@pytest.mark.parametrize("files", [None, 256])
def test_connection_floods_at_the_trackers_ports_do_not_disturb_training(box, new_torch, files):
    limit = ["prlimit", f"--nofile={files}"] if files else []
    box.write("job.sh", '#!/bin/sh\necho $DMLC_TRACKER_PORT >port$RANK.new\n'
                        'mv port$RANK.new port$RANK\n'
                        'exec flock --shared gate python boost.py bare given\n')
    gate = Gate(box)
    launcher = box.start("rankrun --xgboost --nproc-per-node 2 --no-python ./job.sh", under=limit)
    ports = [box.wait_for_file(f"port{rank}").read_text().strip() for rank in (0, 1)]
    flood = box.start(["python3", "tracker_flood.py", *ports])
    flood.prints("holding")
    gate.open()
    launcher.exits(0, timeout=TORCH_TIMEOUT_SECS)
    assert len(boosters(box)) == 4 and len(set(boosters(box).values())) == 1
    assert re.findall(r"^\[(\d)\]", launcher.out, re.MULTILINE) == list("012012")
    assert len(launcher.messages) < 6


@pytest.mark.parametrize("flags", ["env", "env --no-python", "serve", "off"])
def test_a_mode_after_a_space_is_not_taken_for_the_script(box, flags):
    box.run(f"rankrun --xgboost {flags} record.py", code=2).says(f"--xgboost={flags.split()[0]}")


@pytest.mark.parametrize("words", ["env", "env A=1 env", "-- env env"])
def test_the_program_env_can_still_be_run(box, words):
    assert "DMLC_TASK_ID=0" in box.run(f"rankrun --no-python --xgboost {words}").out


@pytest.mark.parametrize("off", ["false", "no", "0"])
def test_a_config_turns_the_services_off(box, off):
    keys = "xgboost", "pmi", "stragglers", "hang_timeout"
    box.write("job.yaml", "launch:\n" + "".join(f"  {key}: {off}\n" for key in keys))
    launcher = box.run("rankrun --config job.yaml --shards 1 --no-python env")
    assert not re.search("DMLC_|PMI_|XGBOOST", launcher.out) and len(launcher.messages) == 1
