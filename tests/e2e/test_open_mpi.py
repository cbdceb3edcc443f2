"""--pmi, with Open MPI 4.1 and 5."""

import os
import shutil
import signal

import pytest

from harness.isolation import OTHER_USER_ID, require_root
from harness.nodes import all_exit, start_static
from harness.open_mpi import (
    ORDERS, RELEASES, build_with_mpi_of, expected_lines, printed_lines, use_open_mpi)
from harness.programs import build_with_mpich
from harness.workers import order_all

TWO = "rankrun --nproc-per-node 2"
# Some of what srun --mpi=pmix gives a task.
OF_SRUN = {"PMIX_NAMESPACE": "slurm.pmix.7.0", "PMIX_RANK": "5", "PMIX_GDS_MODULE": "ds21",
           "PMIX_SERVER_URI41": "pmix-server.7;tcp4://127.0.0.1:1",
           "PMIX_DSTORE_21_BASE_PATH": "/nonexistent"}


@pytest.fixture(params=RELEASES)
def each_open_mpi(box, prefix, request):
    use_open_mpi(box, prefix, request.param)


@pytest.fixture
def open_mpi(box, prefix):
    use_open_mpi(box, prefix, "5")


@pytest.fixture
def broken_helper(box, prefix):
    """Makes ./rankrun, whose helper fails as it would without libpmix."""
    shutil.copy(prefix / "bin/rankrun", box.dir)
    box.write("rankrun-pmix", "#!/bin/sh\necho no libpmix.so.2 >&2; exit 127\n")


def helper_pid(box):
    pid, = [pid for pid, command in box.survivors().items() if "/rankrun-pmix " in command]
    return pid


def shared_files(box):
    """Returns the files in /dev/shm that the test's processes have mapped."""
    maps = "".join(open(f"/proc/{pid}/maps").read() for pid in box.survivors())
    return {word for word in maps.split() if word.startswith("/dev/shm/") and os.path.exists(word)}


def test_a_workstation_has_one_world(box, each_open_mpi):
    box.write("wrapper.sh", "#!/bin/sh\n./mpi_orders\nexit\n")
    launcher = box.run("rankrun --nproc-per-node 3 --pmi --no-python ./wrapper.sh", env=OF_SRUN)
    assert printed_lines(launcher) == expected_lines(3)
    assert len(launcher.err.splitlines()) == 1
    assert not box.survivors() and not list(box.tmp.iterdir())


def test_uneven_nodes_exchange_data(box, network, each_open_mpi):
    for node, size in enumerate([2, 1]):
        box.write(f"node{node}.yaml", f"launch:\n  nproc_per_node: {size}\n")
    launchers = start_static(box, f"--config nodeNODE.yaml {ORDERS}", hosts=network.hosts(2))
    assert printed_lines(*all_exit(launchers, 0)) == expected_lines(2, 1)


def test_launchers_on_one_host_share_its_memory(box, each_open_mpi):
    assert printed_lines(*all_exit(start_static(box, ORDERS), 0)) == expected_lines(2)


def test_hosts_may_have_the_same_name(box, network, open_mpi):
    hosts = network.hosts(2)
    for number, host in enumerate(hosts):
        host.admin(f"hostname gpu.rack{number}; mount -t tmpfs shm /dev/shm")
    launchers = start_static(box, ORDERS, hosts=hosts)
    assert printed_lines(*all_exit(launchers, 0)) == expected_lines(1, 1)


def test_mpi4py_has_a_new_namespace_in_each_attempt(box, open_mpi):
    box.write("job.py", """import os
from mpi4py import MPI
world = MPI.COMM_WORLD
assert (world.rank, world.allreduce(1)) == (int(os.environ["RANK"]), 2)
if world.rank == 1:
    print(os.environ["PMIX_NAMESPACE"], flush=True)
    if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        world.Abort(3)
""")
    first, second = box.run(f"{TWO} --max-restarts 1 --pmi job.py").out.split()
    assert first != second


def test_mpi_abort_ends_the_run_with_its_code(box, network, each_open_mpi):
    launchers = start_static(box, f"{ORDERS} abort:7", hosts=network.hosts(2))
    all_exit(launchers, 7)[0].says("rank 1 .* failed first: exit 7", "MPI_Abort with code 7")
    box.assert_no_process_left()


def test_mpi_abort_with_0_ends_the_run_too(box, open_mpi):
    launchers = start_static(box, f"--max-restarts 1 {ORDERS} abort:0")
    assert printed_lines(*all_exit(launchers, 0)) == expected_lines(2)


def test_a_rank_that_skips_mpi_init_ends_the_run(box, each_open_mpi):
    box.write("job.sh", '#!/bin/sh\n[ "$RANK" = 1 ] || exec ./mpi_orders\n')
    box.run(f"{TWO} --pmi --no-python ./job.sh", code=125).says("barrier.*rank 1 .* exited")


def test_a_second_program_needs_all_ranks_too(box, open_mpi):
    box.write("job.sh", '#!/bin/sh\n./mpi_orders\n[ "$RANK" = 1 ] || exec ./mpi_orders\n')
    box.run(f"{TWO} --pmi --no-python ./job.sh", code=125).says("barrier.*rank 1 .* exited")


def test_a_rank_that_skips_mpi_finalize_ends_the_run(box, each_open_mpi):
    box.run(f"{TWO} {ORDERS} exit:0", code=125).says("rank 1 .* without MPI_Finalize")


def test_a_rank_may_go_on_after_the_others_have_finalized(box, each_open_mpi):
    # This outlasts the 3 s after which a missing MPI_Finalize ends the run.
    box.write("job.sh", '#!/bin/sh\n./mpi_orders || exit\n[ "$RANK" = 1 ] || sleep 3.5\n')
    assert printed_lines(box.run(f"{TWO} --pmi --no-python ./job.sh")) == expected_lines(2)


@pytest.mark.parametrize("victim", ["worker", "launcher"])
def test_a_kill_leaves_nothing_behind(box, each_open_mpi, victim):
    launcher = box.start(f"{TWO} {ORDERS} wait")
    launcher.prints("RANK 0", "RANK 1")
    files = shared_files(box)
    worker = min(pid for pid, command in box.survivors().items() if command.startswith("./mpi"))
    os.kill(worker if victim == "worker" else launcher.popen.pid, signal.SIGKILL)
    launcher.exits(137 if victim == "worker" else -signal.SIGKILL)
    box.assert_no_process_left()
    assert files and not any(map(os.path.exists, files))
    assert not list(box.tmp.iterdir())


def test_the_loss_of_the_helper_ends_the_attempt(box, open_mpi):
    launcher = box.start(f"{TWO} {ORDERS} wait")
    launcher.prints("RANK 0", "RANK 1")
    files = shared_files(box)
    os.kill(helper_pid(box), signal.SIGKILL)
    launcher.exits(125).says("rankrun-pmix on .* has exited")
    for file in filter(os.path.exists, files):
        os.unlink(file)


def test_a_hung_helper_does_not_hang_the_launcher(box, open_mpi):
    launcher = box.start("rankrun --pmi puppet.py")
    workers = box.workers(1)
    os.kill(helper_pid(box), signal.SIGSTOP)
    order_all(workers, "exit:0")
    launcher.exits(0)
    box.assert_no_process_left()


def test_without_the_helper_open_mpi_fails_with_the_cure(box, each_open_mpi, broken_helper):
    launcher = box.start(f"./{TWO} {ORDERS}")
    assert launcher.wait() != 0
    launcher.says("rankrun-pmix on .* has exited.*Install the package")
    assert not launcher.out


@pytest.mark.parametrize("source, reason", [
    ("int unrelated;", "PMIx_Get_version"),
    ('const char *PMIx_Get_version(void) { return "OpenPMIx 3.2.3"; }', "3.2.3 is too old"),
], ids=["another library", "too old"])
def test_a_libpmix_that_does_not_fit_is_named(box, open_mpi, source, reason):
    box.write("site/pmix.c", source)
    box.run("gcc -shared -fPIC -o site/libpmix.so.2 site/pmix.c")
    launcher = box.run(f"{TWO} --verbose --pmi --no-python true", env={"LD_LIBRARY_PATH": "site"})
    launcher.says(f"{reason}.*libpmix 4.2 or later on LD_LIBRARY_PATH")


def test_without_the_helper_mpich_works_as_before(box, broken_helper):
    build_with_mpich(box, "mpi_orders")
    launcher = box.run(f"./{TWO} {ORDERS}")
    assert printed_lines(launcher) == expected_lines(2)
    assert len(launcher.err.splitlines()) == 1
    assert "PMIX_" not in box.run("./rankrun --pmi --no-python env", env=OF_SRUN).out


def test_mpich_5_is_not_confused_by_pmix(box):
    build_with_mpi_of(box, "mpich")
    assert printed_lines(box.run(f"{TWO} {ORDERS}", env=OF_SRUN)) == expected_lines(2)


def test_the_variables_of_the_user_win_and_those_of_srun_go(box, open_mpi):
    own = {"PMIX_MCA_gds": "hash", "OMPI_MCA_schizo": "ompi", "SLURM_CLUSTER_NAME": "lab"}
    box.run("rankrun --pmi record.py", env={**OF_SRUN, **own})
    worker, = box.workers(1)
    assert {name: worker[name] for name in own} == own
    assert not OF_SRUN.items() & worker.env.items()
    assert "PMIX_RANK=5" in box.run("rankrun --no-python env", env=OF_SRUN).out


def test_the_server_is_closed_to_other_hosts_and_users(box, open_mpi):
    require_root("a second user")
    box.write("job.sh", "#!/bin/sh\necho $PMIX_SERVER_URI4\nread -r go <gate\nexec ./mpi_orders\n")
    box.run("mkfifo gate")
    launcher = box.start("rankrun --pmi --no-python ./job.sh")
    port = int(launcher.prints(r"tcp4://.*:(\d+)$")[1])
    assert [address for address, each in box.listening_ports() if each == port] == ["127.0.0.1"]
    # libpmix itself would wait for this client's first message, and cat would never end.
    box.run(["bash", "-c", f"cat </dev/tcp/127.0.0.1/{port}"], uid=OTHER_USER_ID)
    box.run(["sh", "-c", "echo >gate"])
    launcher.exits(0).prints("RANK 0 is 0 of 1")
