"""rankrun --check without Slurm."""

import re

from harness.health import FakeGpus, FakePorts
from harness.nodes import all_exit, start_static


def test_the_table_shows_differences_that_are_no_finding(box, network, fake_nvml):
    box.env["PYTHON_EXEC"] = "/missing/python"
    hosts = network.hosts(3)
    gpus = [FakeGpus(box, host, fake_nvml) for host in hosts]
    for host in hosts:
        FakePorts(host)
    gpus[1].set(other_model=1, process=1)
    gpus[2].set(newer_driver=10)
    launchers = all_exit(start_static(box, "--check", 3, hosts), 0)
    rows = [re.split(" {2,}", line) for line in launchers[0].out.splitlines()]
    assert [row[:5] + row[6:] for row in rows] == [
        ["NODE", "RESULT", "GPUS", "DRIVER", "INFINIBAND", "NOTES"],
        ["node1", "ok", "2 x H100", "570.54", "2 x 400 Gb/s", "-"],
        ["node2", "ok", "1 x A100, 1 x H100", "570.54", "2 x 400 Gb/s",
         "its GPUs differ from most nodes'; other processes hold 3072 MiB of GPU memory"],
        ["node3", "ok", "2 x H100", "580.54", "2 x 400 Gb/s",
         "its driver differs from most nodes'"]]
    assert all(float(row[5]) > 0 for row in rows[1:])

    gpus[1].set(ecc_errors=1)
    assert "--check has found 1 bad node: node2" in all_exit(
        start_static(box, "--check", 3, hosts), 125)[0].err


def test_check_takes_a_jobs_config_and_runs_no_script(box):
    box.env["PYTHON_EXEC"] = "/missing/python"
    box.write("job.yaml", "launch:\n  command: [record.py]\n  nproc_per_node: 4\n  preload: torch\n"
              "  health_check: echo from the config; false\n")
    assert "from the config" in box.run("rankrun --check --config job.yaml", 125).out
    assert "--check runs no script" in box.run("rankrun --check record.py", 2).err
    box.write("job.yaml", "launch:\n  command: [record.py]\n  check: true\n")
    assert "check cannot be a key" in box.run("rankrun --config job.yaml", 2).err
    assert not box.workers()
