"""--pmi, with Debian's MPICH."""

import pytest

from harness.nodes import all_exit, start_static
from harness.programs import build_with_mpich

MPI = "--pmi --no-python ./mpi_ranks"


@pytest.fixture
def mpich(box):
    build_with_mpich(box, "mpi_ranks")


@pytest.mark.parametrize("sizes", [(2, 2), (2, 1)], ids=["even", "uneven"])
def test_mpi_allgather_on_two_nodes(box, network, mpich, sizes):
    for node, size in enumerate(sizes):
        box.write(f"node{node}.yaml", f"launch:\n  nproc_per_node: {size}\n")
    launchers = start_static(box, f"--config nodeNODE.yaml {MPI}", hosts=network.hosts(2))
    squares = " ".join(str(rank * rank) for rank in range(sum(sizes)))
    for node, launcher in enumerate(all_exit(launchers, 0)):
        assert sorted(launcher.out.splitlines()) == [
            f"RANK {rank} is {rank}, one of {sizes[node]} here: {squares}"
            for rank in range(2 * node, 2 * node + sizes[node])]
        assert len(launcher.messages) == 1


def test_mpi_abort_ends_the_run_with_its_code(box, network, mpich):
    launchers = start_static(box, f"--report NODE.json {MPI} 7", hosts=network.hosts(2))
    all_exit(launchers, 7)[0].says("rank 1 .* failed first: exit 7", "MPI_Abort", "stopped 1 other")
    assert box.json("0.json")["cause"]["rank"] == 1
    box.assert_no_process_left()


def test_a_rank_that_skips_mpi_init_ends_the_run(box, mpich):
    box.write("job.sh", '#!/bin/sh\n[ "$RANK" = 1 ] || exec ./mpi_ranks\n')
    for launcher in all_exit(start_static(box, "--pmi --no-python ./job.sh"), 125):
        launcher.says("barrier.*rank 1 .* exited")
    box.assert_no_process_left()


def speak(box, flags, body, code=0):
    box.write("job.sh", '#!/bin/bash\n'
              'ask() { echo "$1" >&$PMI_FD; read -r reply <&$PMI_FD; echo "$reply"; }\n' + body)
    return box.run(f"rankrun --pmi {flags} --no-python ./job.sh", code=code)


def test_a_rank_that_skips_mpi_finalize_ends_only_a_run_that_goes_on(box):
    init = "ask 'cmd=init pmi_version=1 pmi_subversion=1'"
    speak(box, "--nproc-per-node 2", init)
    launcher = speak(box, "--nproc-per-node 3", f"""{init}
        [[ $RANK == 0 ]] && ask cmd=finalize && touch finalized
        [[ $RANK == 1 ]] && until [[ -e finalized ]]; do sleep 0.05; done
        [[ $RANK != 2 ]] || exec sleep infinity""", code=125)
    launcher.says("rank 1 .* without MPI_Finalize")


def test_a_rank_that_fails_keeps_the_blame(box):
    launcher = speak(box, "--nproc-per-node 2", """ask cmd=barrier_in
        [[ $RANK == 1 ]] && exit 42
        ask cmd=barrier_in""", code=42)
    assert "cannot complete" not in launcher.err


@pytest.mark.parametrize("given, code", [(0, 0), (256, 1), (-1, 255)])
def test_the_code_of_an_abort_is_cut_to_a_byte(box, given, code):
    speak(box, "", f"ask 'cmd=abort exitcode={given} message=a b'", code=code).says("MPI_Abort")


def test_each_attempt_has_keys_of_its_own(box):
    launcher = speak(box, "--max-restarts 1", """
        ask 'cmd=get kvsname=x key=k'
        ask 'cmd=put kvsname=x key=k value=a=b c' >/dev/null
        ask 'cmd=get kvsname=x key=k'
        [[ $TORCHELASTIC_RESTART_COUNT == 1 ]]""")
    assert launcher.out == (
        "cmd=get_result rc=-1 msg=no_such_key\ncmd=get_result rc=0 value=a=b c\n" * 2)


@pytest.mark.parametrize("body, fact", [
    ("ask mcmd=spawn", "MPI_Comm_spawn"),
    ("trap : PIPE; printf %9999s >&$PMI_FD; read -r <&$PMI_FD", "not PMI"),
], ids=["spawn", "endless line"])
def test_what_is_not_served_is_named_and_not_left_waiting(box, body, fact):
    speak(box, "", f"{body}; exit 3", code=3).says(f"rank 0.*{fact}")


def test_pmi_is_off_by_default_and_warns_if_unused(box):
    assert "PMI_" not in box.run("rankrun --no-python env").out
    launcher = box.run("rankrun --pmi --nproc-per-node 2 --no-python true")
    assert launcher.err.count("Open MPI") == 1


def test_a_program_needs_no_python(box):
    box.run("rankrun --pmi /bin/true", code=2).says(r"\A.*/bin/true .*give --no-python\n\Z")


@pytest.mark.parametrize("second", ["./mpi_ranks; exit", "exec ./mpi_ranks"])
def test_a_second_mpi_program_is_explained(box, mpich, second):
    launcher = speak(box, "--nproc-per-node 2", f"./mpi_ranks; {second}", code=141)
    assert launcher.err.count("second MPI program") == 1


def test_another_broken_pipe_is_not_taken_for_one(box):
    assert "second" not in speak(box, "", "ask cmd=init; kill -PIPE $$", code=141).err
