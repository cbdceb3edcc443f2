"""JAX on a workstation. slurm/test_frameworks_on_slurm.py has several nodes."""

import pytest

from harness.frameworks import FRAMEWORK_TIMEOUT_SECS, assert_one_world, column, outcomes
from harness.ports import free_port

pytestmark = pytest.mark.usefixtures("jax")
THREE = "rankrun --nproc-per-node 3 --report report.json"


def test_initialize_needs_no_arguments(box):
    launcher = box.run(f"{THREE} jax_world.py", timeout=FRAMEWORK_TIMEOUT_SECS)
    records = outcomes(box, "jax")
    assert_one_world(records, 3)
    assert column(records, "visible") == ["0", "1", "2"]
    assert len(launcher.messages) == 1


def test_a_nodes_only_worker_keeps_all_devices(box):
    box.run("rankrun jax_world.py", timeout=FRAMEWORK_TIMEOUT_SECS)
    assert column(outcomes(box, "jax"), "visible") == ["all"]


def test_jaxs_own_variables_win(box):
    port = free_port()
    box.run("rankrun --nproc-per-node 2 jax_world.py", timeout=FRAMEWORK_TIMEOUT_SECS,
            env={"JAX_COORDINATOR_PORT": str(port), "JAX_LOCAL_DEVICE_IDS": "5,6"})
    assert [(each["coordinator"], each["visible"]) for each in outcomes(box, "jax")] == [
        (f"localhost:{port}", "5,6")] * 2


def test_an_exception_ends_the_run_and_is_reported(box):
    """JAX would wait five minutes at its exit for ranks that are waiting for it."""
    launcher = box.run(f"{THREE} --shutdown-timeout 600 jax_world.py raise", code=1, timeout=90)
    cause = box.json("report.json")["cause"]
    assert (cause["rank"], cause["file"]) == (1, "jax_world.py")
    assert cause["message"] == "ValueError: batch is empty"
    assert "the log is complete" in launcher.out


def test_an_exit_with_an_error_code_ends_the_run_without_that_wait(box):
    box.run(f"{THREE} --shutdown-timeout 1 jax_world.py exit", code=7, timeout=90)
    assert box.json("report.json")["cause"]["rank"] == 1


def test_a_hang_is_named_with_its_stack(box):
    launcher = box.start(f"{THREE} --hang-timeout 5 --shutdown-timeout 1 jax_world.py hang")
    launcher.says(r"rank 1 \(workstation\) is in wait_for_ever, outcome.py",
                  timeout=FRAMEWORK_TIMEOUT_SECS)
    launcher.wait()
    assert box.json("report.json")["cause"]["rank"] == 1
