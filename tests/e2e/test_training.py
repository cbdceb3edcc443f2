"""Unmodified scripts with real PyTorch on one node."""

import pytest

from harness.ports import free_port
from harness.pytorch import TORCH_TIMEOUT_SECS


def run(box, arguments, **options):
    return box.run(f"rankrun {arguments}", timeout=TORCH_TIMEOUT_SECS, **options)


def test_config_after_the_script_is_the_scripts(box, each_torch):
    box.copy_examples()
    box.write("my_config.yaml", "steps: 3\noutput: mine.pt\n")
    launcher = run(
        box, "--standalone --nproc_per_node=1 train.py --config my_config.yaml")
    launcher.prints("world size 1: equal weights after 3 steps")
    assert (box / "mine.pt").exists()


@pytest.mark.parametrize("gpu, env, world_size", [
    ("multi", {}, 4), ("single", {}, 1), ("multi", {"NPROC": "3"}, 3),
], ids=["multi", "single", "NPROC"])
def test_the_config_sizes_the_job(box, new_torch, gpu, env, world_size):
    box.copy_examples()
    box.write("c.yaml", f"models:\n  - gpu: {gpu}\n    num_gpus: 4\n")
    launcher = run(box, "--config c.yaml train.py", env=env)
    assert launcher.out.count(f"world size {world_size}: equal weights") == 1


def test_the_entrypoint_runs_the_example_on_a_workstation(box, each_torch):
    box.copy_examples()
    launcher = box.run("./entrypoint.sh", env={"NPROC": "2"}, timeout=TORCH_TIMEOUT_SECS)
    launcher.prints("world size 2: equal weights after 30 steps")
    # Debian's PyTorch is too old for the probe, which says so.
    assert len([line for line in launcher.messages if "PyTorch 1.13" not in line]) == 1


def test_pytorchs_client_passes_every_store_operation(box, each_torch):
    run(box, "store_client.py")


def test_rank_0_serves_the_store_under_no_store(box, each_torch):
    port = free_port()
    launcher = run(
        box, f"--nproc-per-node 2 --no-store --master-port {port} all_reduce.py")
    assert launcher.out == "sum 3\n" * 2


@pytest.mark.parametrize("style", ["overwrite", "tcp"])
def test_a_script_with_its_own_port_works_or_is_told_the_fix(box, each_torch, style):
    arguments = f"--nproc-per-node 2 all_reduce.py {style}:{free_port()}"
    launcher = box.start(f"rankrun {arguments}")
    launcher.wait_for(lambda: "--no-store" in launcher.err, TORCH_TIMEOUT_SECS)
    if "--no-store" in launcher.err:
        box.close()
        launcher = run(box, f"--no-store {arguments}")
    assert launcher.exits(0).out == "sum 3\n" * 2


def test_each_attempt_has_an_empty_store(box, each_torch):
    box.write("attempt.py", """\
import datetime, os, sys
from torch.distributed import TCPStore
store = TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]),
                 timeout=datetime.timedelta(seconds=60))
print("visits", store.add("visits", 1))
sys.exit(os.environ["TORCHELASTIC_RESTART_COUNT"] == "0")
""")
    assert run(box, "--max-restarts 1 attempt.py").out == "visits 1\n" * 2


RECORDED = """\
from torch.distributed.elastic.multiprocessing.errors import record
@record
def main():
    raise ValueError("boom")
main()
"""


def test_the_error_file_of_record_is_reported_and_copied(box, new_torch):
    box.write("recorded.py", RECORDED)
    launcher = run(box, "--no-probe --log-dir logs recorded.py", code=1,
                   env={"TORCHELASTIC_ERROR_FILE": "agent.json"})
    launcher.says("^rankrun:.*ValueError: boom")
    assert len(list(box.dir.glob("logs/*/attempt_0/0/error.json"))) == 1
    copied = box.json("agent.json")["message"]
    assert (copied["message"], copied["errorCode"]) == ("ValueError: boom", 1)
