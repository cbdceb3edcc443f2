"""What each health check finds on one node, and that a broken check harms no job."""

import fcntl
import os
import signal
import subprocess

import pytest

from harness.health import CHECK, FakeGpus, FakePorts, bad_nodes, write_check
from harness.waiting import let_time_pass

ENFORCE = "rankrun --health enforce --report r.json"
GPU = "GPU 1 (0000:01:00.0)"
CHECKED = "the health checks of node1 find"
NOT_SUPPORTED, NO_PERMISSION, NOT_FOUND, LOST, RESET_REQUIRED, MISMATCH, UNKNOWN = (
    3, 4, 6, 15, 16, 18, 999)
# No process can have this id.
ENDED_PID = 1 << 23


@pytest.fixture
def host(network):
    return network.hosts(1)[0]


@pytest.fixture
def gpus(box, host, fake_nvml):
    return FakeGpus(box, host, fake_nvml)


def assert_finding(box, host, kind, reason, flags=""):
    __tracebackhide__ = True
    launcher = box.run(f"{ENFORCE} {flags} record.py", 125, on=host)
    report = box.json("r.json")
    assert report["cause"]["kind"] == "unhealthy"
    assert bad_nodes(report) == [("node1", kind, "ended_run")]
    assert reason in report["bad_nodes"][0]["reason"] in launcher.err
    assert not box.workers()


def assert_no_finding(box, host, flags=""):
    __tracebackhide__ = True
    launcher = box.run(f"{ENFORCE} {flags} --no-python true", on=host)
    assert box.json("r.json")["bad_nodes"] == []
    assert len(launcher.messages) == 1


def test_each_fault_of_a_gpu_is_found(box, host, gpus):
    for faults, reason in [
            ({"open_error": LOST}, f"{GPU} is lost"),
            ({"open_error": UNKNOWN}, f"{GPU} is lost"),
            ({"open_error": NOT_FOUND}, f"{GPU} is lost"),
            ({"error": LOST}, f"{GPU} is lost"),
            ({"error": RESET_REQUIRED}, f"{GPU} needs a reset"),
            ({"init_error": MISMATCH}, "of different versions"),
            ({"recovery_action": 1}, f"{GPU} needs a reset"),
            ({"recovery_action": 2}, f"{GPU} needs a reboot"),
            ({"recovery_action": 9}, f"{GPU} needs recovery action 9"),
            ({"remap_pending": 1}, f"{GPU} needs a reset to remap"),
            ({"remap_failed": 1}, f"{GPU} has failed to remap"),
            ({"ecc_errors": 2}, f"{GPU} has had 2 uncorrected ECC errors"),
            ({"slowdown": 1}, f"{GPU} is in a hardware slowdown"),
            ({"too_hot": 1}, "too hot"),
            ({"power_brake": 1}, "power brake")]:
        gpus.set(**faults)
        assert_finding(box, host, "gpu", reason)


def test_what_nvml_cannot_tell_is_no_finding(box, host, gpus, fake_nvml):
    for faults in [
            {}, {"brief_slowdown": 1}, {"process": 1}, {"other_model": 1},
            {"init_error": UNKNOWN}, {"open_error_of_all": UNKNOWN}, {"open_error": NO_PERMISSION},
            {"error": NOT_SUPPORTED, "ecc_errors": 1, "remap_failed": 1, "slowdown": 1},
            {"field_error": NOT_SUPPORTED, "recovery_action": 1}]:
        gpus.set(**faults)
        assert_no_finding(box, host)
    gpus.set(ecc_errors=1)
    for folder in fake_nvml / "only-init", box.dir:
        box.env["LD_LIBRARY_PATH"] = str(folder)
        assert_no_finding(box, host)


def test_a_crash_of_nvml_gets_one_warning_and_the_next_round_asks_again(box, host, gpus):
    gpus.set(crash=1)
    launcher = box.start(f"{ENFORCE} puppet.py", on=host)
    [worker] = box.workers(1)
    launcher.says("the health of the GPUs on node1 is unknown: NVML has crashed")
    gpus.set(ecc_errors=1)
    worker.order("exit:3")
    assert "ECC" in launcher.exits(3).err and not list(box.dir.glob("core*"))


def test_only_the_gpus_of_the_job_are_checked(box, host, fake_nvml):
    FakeGpus(box, host, fake_nvml, in_proc=False).set(ecc_errors=1)
    box.env["CUDA_VISIBLE_DEVICES"] = "0"
    assert_no_finding(box, host)
    box.env["CUDA_VISIBLE_DEVICES"] = "1"
    assert_finding(box, host, "gpu", "GPU 1 has had 1 uncorrected ECC error ")


def test_the_static_file_finds_the_helper_beside_itself(box, host, gpus, prefix, static_launcher):
    box.run(["cp", static_launcher, prefix / "libexec/rankrun/rankrun-nvml", "."])
    gpus.set(ecc_errors=1)
    box.run("./rankrun --health enforce record.py", 125, on=host)


@pytest.mark.parametrize("hang", ["hang", "hang_at_start"])
def test_a_driver_that_hangs_delays_only_one_round(box, host, gpus, hang):
    gpus.set(**{hang: 1})
    launcher = box.run(f"{ENFORCE} --health-timeout 1 --verbose --max-restarts 3 "
                       "--restart-backoff off --no-python false", 1, on=host)
    assert launcher.err.count("is unknown: NVML does not answer") == 1
    assert (box.json("r.json")["restarts"], box.json("r.json")["bad_nodes"]) == (3, [])
    box.assert_no_process_left()


def test_by_default_no_first_start_waits_for_a_check(box, host, gpus):
    gpus.set(hang_at_start=1, ecc_errors=1)
    launcher = box.start("rankrun --report r.json --health-timeout 1h puppet.py", on=host)
    [worker] = box.workers(1)
    gpus.set(ecc_errors=1)
    launcher.says("warning: node1 has failed a health check: GPU 1 .* ECC")
    worker.order("exit:0")
    assert len(launcher.exits(0).messages) == 2
    assert bad_nodes(box.json("r.json")) == [("node1", "gpu", "warned")]
    assert box.json("r.json")["cause"] is None
    box.assert_no_process_left()


def test_health_off_checks_nothing(box, host, gpus):
    gpus.set(ecc_errors=1)
    write_check(box)
    launcher = box.run(f"rankrun --health off {CHECK} --report r.json --no-python false",
                       1, on=host)
    assert "does not run, because health is off" in launcher.err
    assert box.json("r.json")["bad_nodes"] == [] and not (box / "checked").exists()


@pytest.mark.parametrize("xids, field, text", [
    ([63, 79, 45], "finding", f"{GPU} has reported Xid 79, a fault of the hardware"),
    ([13, 43], "program_xid", f"{GPU} has reported Xid 13, which points to a bug in the program")])
def test_the_verdict_tells_whose_xid_it_was(box, host, gpus, xids, field, text):
    launcher = box.start("rankrun --report r.json --verbose puppet.py", on=host)
    launcher.says(CHECKED)
    for xid in xids:
        gpus.report_xid(xid)
    box.workers(1)[0].order("exit:3")
    assert text in launcher.exits(3).err.partition("failed first: exit 3 [")[2]
    report = box.json("r.json")
    assert text in report["cause"][field]
    assert {"finding", "program_xid"} & set(report["cause"]) == {field}
    assert len(report["bad_nodes"]) == (field == "finding")


def test_a_programs_xid_is_not_held_against_the_next_attempt(box, host, gpus):
    launcher = box.run(f"{ENFORCE} --max-restarts 1 --no-python sh -c "
                       "'echo $$((31 + 100 * TORCHELASTIC_RESTART_COUNT)) >>xids-node1; exit 1'",
                       1, on=host)
    assert launcher.err.count("Xid 31") == 1
    assert "program_xid" not in box.json("r.json")["cause"]


@pytest.mark.parametrize("is_freed", [True, False])
def test_a_restart_waits_for_the_last_workers_gpu_memory(box, host, gpus, is_freed):
    launcher = box.start(f"rankrun --health enforce --health-timeout {600 if is_freed else 2} "
                         "--max-restarts 2 --restart-backoff off puppet.py", on=host)
    [first] = box.workers(1)
    gpus.set(process=ENDED_PID)
    first.order("exit:1")
    launcher.says("waiting for the GPU memory")
    if is_freed:
        assert len(box.workers()) == 1
        gpus.set()
    for count in 2, 3:
        next(worker for worker in box.workers(count) if worker.is_alive).order("exit:1")
    assert launcher.exits(1).err.count("waiting for the GPU memory") == 1
    assert ("the workers start anyway" in launcher.err) != is_freed


@pytest.mark.parametrize("change, reason", [
    (lambda ports: ports.set("mlx5_1", "2: INIT"), "mlx5_1:1 was ACTIVE, and is now INIT"),
    (lambda ports: ports.remove("mlx5_0"), "mlx5_0:1 was ACTIVE, and is now gone")])
def test_only_a_port_that_has_left_active_is_bad(box, host, change, reason):
    ports = FakePorts(host)
    launcher = box.start(f"{ENFORCE} puppet.py", on=host)
    [worker] = box.workers(1)
    change(ports)
    worker.order("exit:3")
    launcher.exits(3)
    assert box.json("r.json")["cause"]["finding"] == f"InfiniBand port {reason}"
    assert bad_nodes(box.json("r.json")) == [("node1", "infiniband", "ended_run")]


def test_full_folders_are_found_and_small_ones_are_not(box, host):
    for folder, purpose in ("/dev/shm", "shared-memory"), (box.tmp, "temporary"):
        host.admin(f"mount -t tmpfs -o size=8m,nr_inodes=200 small {folder}")
        assert_no_finding(box, host)
        host.admin(f"! cat /dev/zero >{folder}/big 2>/dev/null")
        assert_finding(box, host, "folder", f"the {purpose} folder {folder} is full")
        host.admin(f"cd {folder}; rm big; ! touch $(seq 200) 2>/dev/null")
        assert_finding(box, host, "folder", f"the {purpose} folder {folder} has no inode left")
        host.admin(f"mount -o remount,ro {folder}")
        assert_no_finding(box, host)


@pytest.mark.parametrize("server_exits, reason", [
    (False, "does not answer"), (True, "does not work: Transport endpoint is not connected")])
def test_a_working_folder_that_stops_answering_is_found(box, host, server_exits, reason):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs /dev/fuse")
    folder = box / "mount"
    folder.mkdir()
    with host.start_admin(f"exec python3 {box / 'stalling_mount.py'} {folder}") as server:
        launcher = box.start(
            f"env -C mount rankrun --health enforce --health-timeout 3 --report {box / 'r.json'} "
            "--no-python /bin/sh -c 'echo started; read line; exit 3'",
            on=host, stdin=subprocess.PIPE)
        launcher.prints("started")
        server.stdin.write(b"\n")
        server.stdin.flush()
        if server_exits:
            server.stdin.close()
            server.wait()
        launcher.popen.stdin.close()
        launcher.exits(3)
        box.assert_no_process_left()
    assert box.json("r.json")["cause"]["finding"] == f"the working folder {folder} {reason}"


def test_the_last_line_of_a_failed_command_is_the_reason(box, host):
    for script, reason in [
            ("echo first; echo ' fan 2 is \"stuck\"' >&2; echo; exit 3", 'fan 2 is "stuck"'),
            ("seq 300000; printf 'no newline\\033[2J'; exit 1", "no newline"),
            ("printf '\\033[31mGPU FAIL\\033[0m\\n+---+\\n\\033[0m\\n'; exit 1", "GPU FAIL"),
            ("sleep 600 & echo has a child; exit 1", "has a child"),
            ("exit 4", "command has exited 4, and printed no reason"),
            ("echo starting; kill -SEGV $$", "was killed by SIGSEGV"),
            ("missing-program", "missing-program: not found")]:
        box.write("check.sh", script)
        assert_finding(box, host, "health_check", reason, "--health-check '. ./check.sh'")
        box.assert_no_process_left()
    assert_finding(box, host, "health_check", "has not ended within 1s",
                   "--health-timeout 1 --health-check 'sleep 600 | cat'")
    box.assert_no_process_left()
    assert_no_finding(box, host, "--health-check 'echo all is well; cat; true'")
    assert_no_finding(box, host, "--health-check 'kill -USR1 $$'")


@pytest.mark.parametrize("where", ["config", "site"])
def test_a_command_in_a_file_means_what_it_does_in_a_shell(box, where):
    def run(command, code, flags=""):
        text = f"launch:\n  health: enforce\n  health_check: {command}\n"
        if where == "site":
            box.write_site_config(text)
        else:
            flags += f" --config {box.write('job.yaml', text)}"
        return box.run(f"rankrun {flags} --no-python true", code)

    run("test -d ${SCRATCH:-/tmp}", 0)
    run("'! test -d /tmp'", 125)
    run("exit 1", 0, "--health-check off")
    assert "YAML drops a !" in run("! test -d /missing", 0 if where == "site" else 2).err


def test_a_slow_check_does_not_hold_back_the_failure(box):
    launcher = box.start("rankrun --health-check 'test ! -e ran || sleep 600' "
                         "--no-python sh -c 'touch ran; exit 3'")
    launcher.says("failed first: exit 3", "waiting for the health checks, as on workstation")
    launcher.signal(signal.SIGTERM)
    launcher.exits(3)


def test_a_run_that_enforce_ends_still_reports_the_exception(box):
    box.write("s.py", "open('ran', 'w')\nraise RuntimeError('CUDA error')")
    box.run(f"{ENFORCE} --max-restarts 1 --health-check 'test ! -e ran' s.py", 125)
    assert box.json("r.json")["cause"]["message"].endswith("exit 1: RuntimeError: CUDA error")


@pytest.mark.parametrize("number, code", [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_launcher_can_be_stopped_during_a_check(box, number, code):
    launcher = box.start("rankrun --health-check 'touch began; sleep 600 | cat' record.py")
    box.wait_for_file("began")
    launcher.signal(number)
    launcher.exits(code)
    box.assert_no_process_left()


def test_a_suspension_does_not_count_against_the_deadline(box):
    box.write("turn", "")
    with open(box / "turn") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        launcher = box.start(f"{ENFORCE} --verbose --health-timeout 5 "
                             "--health-check 'touch began; flock turn sleep 0.5' record.py")
        box.wait_for_file("began")
        launcher.signal(signal.SIGSTOP)
        let_time_pass(6)
        launcher.signal(signal.SIGCONT)
    launcher.exits(0)


def test_healthy_nodes_have_no_finding_in_200_starts_under_load(box, host, gpus):
    FakePorts(host)
    loads = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)]
    try:
        launcher = box.run(["sh", "-ec", "for i in $(seq 200); do rankrun --health enforce "
                            "--health-check true --verbose --no-python true; done"],
                           on=host, timeout=300)
    finally:
        for load in loads:
            load.kill()
            load.wait()
    assert launcher.err.count(f"{CHECKED} no fault\n") >= 200
    assert "warning" not in launcher.err
