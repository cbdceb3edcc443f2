"""Flags that depend on GPUs, on a host whose /dev pretends to have two."""

import os

import pytest

from harness.gpus import WITH_TWO_GPUS
from harness.isolation import require_root
from harness.workers import assert_world


@pytest.fixture(autouse=True)
def may_mount():
    require_root("a /dev of its own")


@pytest.mark.parametrize("word, env, count", [
    ("gpu", {}, 2), ("auto", {"CUDA_VISIBLE_DEVICES": "1"}, 1)])
def test_visible_gpus_are_counted(box, word, env, count):
    box.run(f"rankrun --nproc-per-node {word} record.py", env=env, under=WITH_TWO_GPUS)
    assert_world(box.workers(), count)


@pytest.mark.parametrize("binding", ["node", "exclusive"])
def test_numa_binding_sets_each_workers_cpus(box, binding):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs CPUs 0 and 1")
    launcher = box.run(
        f"rankrun --nproc-per-node 2 --numa-binding {binding} --no-python "
        "sh -c 'echo $RANK $(grep Cpus_allowed_list /proc/self/status | cut -f2)'",
        env={"HWLOC_SYNTHETIC": "numa:1 core:2 pu:1"}, under=WITH_TWO_GPUS)
    assert sorted(launcher.out.splitlines()) == {
        "node": ["0 0-1", "1 0-1"], "exclusive": ["0 0", "1 1"]}[binding]
