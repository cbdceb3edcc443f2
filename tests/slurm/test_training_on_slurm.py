"""The example job, with real PyTorch."""

from harness.pytorch import TORCH_TIMEOUT_SECS


def test_the_example_batch_job_trains_in_containers(box, slurm, new_torch):
    box.copy_examples()
    (box / "entrypoint.sh").rename(box / "inner.sh")
    box.write("entrypoint.sh", '#!/bin/sh\nexec ./container.sh ./inner.sh "$@"\n')
    job = slurm.submit("job.sbatch").exits(0, timeout=2 * TORCH_TIMEOUT_SECS)
    job.prints("world size 16: equal weights")
    assert len(job.messages) == 1


def test_srun_from_the_login_host_needs_no_flag(box, slurm, each_torch):
    box.copy_examples()
    step = slurm.run("srun -N3 rankrun train.py", timeout=TORCH_TIMEOUT_SECS)
    step.prints("world size 3: equal weights")


def test_rank_0_can_serve_the_store_on_the_steps_port(box, slurm, new_torch):
    step = slurm.run("srun -N2 rankrun --no-store all_reduce.py", timeout=TORCH_TIMEOUT_SECS)
    assert step.out.count("sum 3\n") == 2


def test_a_batch_script_without_srun(box, slurm, new_torch):
    box.copy_examples()
    job = slurm.start_batch("-N2", "rankrun train.py").exits(0, TORCH_TIMEOUT_SECS)
    job.prints("world size 2: equal weights")


def test_the_batch_hosts_own_name_is_loopback(box, make_slurm, new_torch):
    slurm = make_slurm(nodes=2, switches=["SLURM_LAB_BY_NAME"])
    slurm.cluster.host("node1").admin(
        'hosts=$(sed "s/.* node1$/127.0.1.1 node1/" /etc/hosts); echo "$hosts" >/etc/hosts')
    job = slurm.start_batch("-N2", """set -e
        srun printenv SLURM_LAUNCH_NODE_IPADDR
        srun rankrun all_reduce.py
        srun ./container.sh rankrun all_reduce.py""").exits(0, TORCH_TIMEOUT_SECS)
    job.prints(r"^127\.0\.0\.1$")
    assert job.out.count("sum 3\n") == 4
