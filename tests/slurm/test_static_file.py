"""The static file authenticates by MUNGE, and is rankctl under that name."""

import json
import shutil

import pytest

from harness.isolation import OTHER_USER_ID
from harness.nodes import all_exit, step_variables
from harness.workers import order_all

# A container that holds the static file and munged's socket, and nothing else.
# The user is root in it, as under pyxis with --container-remap-root.
CONTAINER = """#!/bin/sh
exec unshare --map-root-user --mount sh -ec '
    mount --bind /run/munge image/run/munge
    exec /usr/sbin/chroot image "$@"' sh "$@"
"""


@pytest.fixture
def image(box, static_launcher):
    folder = box / "image"
    (folder / "run/munge").mkdir(parents=True)
    # Some builds of libmunge look for the socket under /var/run.
    (folder / "var").mkdir()
    (folder / "var/run").symlink_to("/run")
    shutil.copy(static_launcher, folder / "rankrun")
    (folder / "rankctl").symlink_to("rankrun")
    box.write("in-container", CONTAINER)
    return folder


@pytest.mark.parametrize("launchers", [
    ("./in-container /rankrun", "./in-container /rankrun"),
    ("./in-container /rankrun", "rankrun"),
    ("rankrun", "./in-container /rankrun"),
], ids=["both static", "static coordinator", "static member"])
def test_munge_admits_only_the_same_user_to_a_run_in_containers(box, slurm, image, launchers):
    def start(node, **options):
        rankctl = "rankctl" if launchers[node] == "rankrun" else "/rankctl"
        return box.start(
            f"{launchers[node]} --no-python {rankctl} barrier",
            on=slurm.cluster.host(f"node{node + 1}"),
            env={**step_variables(node, 2, "node[1-2]"), "SLURM_LAUNCH_NODE_IPADDR": "10.77.0.1"},
            **options)

    first = start(0)
    start(1, uid=OTHER_USER_ID).exits(125).says(f"another user's, not that of uid {OTHER_USER_ID}")
    all_exit([start(1), first], 0)
    first.says("2 ranks on 2 nodes")
    assert "unauthenticated" not in first.err


def assert_only_the_owner_sees_the_job(box, login, step, image):
    workers = box.workers(2)
    job = workers[0]["SLURM_JOB_ID"]
    for rankctl in "rankctl", image / "rankctl":
        status = json.loads(login.run(f"{rankctl} status --json --job {job}").out)
        assert (status["state"], status["world_size"]) == ("running", 2)
        login.run(f"{rankctl} status --job {job}", code=125, uid=OTHER_USER_ID).says("another user")
    order_all(workers, "exit:0")
    step.exits(0)


@pytest.mark.parametrize("wrapper", ["", "unshare --map-root-user"])
def test_a_static_coordinator_answers_its_owner(box, slurm, image, wrapper):
    step = slurm.start(f"srun -N2 {wrapper} {image}/rankrun puppet.py")
    assert_only_the_owner_sees_the_job(box, slurm, step, image)


def test_a_static_coordinator_with_the_plugins_token_answers_its_owner(box, spank, image):
    spank.configure(f"launcher={image}/rankrun")
    step = spank.start("srun -N2 --rankrun python3 puppet.py")
    node = spank.cluster.host(box.workers(2)[0].host)
    coordinator = node.admin("echo /proc/$(pgrep --oldest --exact rankrun)").strip()
    assert node.admin(f"readlink {coordinator}/exe") == f"{image}/rankrun\n"
    assert "SLURM_RANKRUN_TOKEN=" in node.admin(f"cat {coordinator}/environ")
    assert_only_the_owner_sees_the_job(box, spank, step, image)
