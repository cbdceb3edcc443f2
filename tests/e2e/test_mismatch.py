"""Real gloo ranks whose collectives differ, and healthy ones that must raise no alarm."""

import json
import re
import signal

import pytest

from harness.frameworks import FRAMEWORK_TIMEOUT_SECS, FRAMEWORKS, use_frameworks
from harness.mismatch import place_of, warnings_of
from harness.nodes import all_exit, start_static
from harness.pytorch import TORCH_TIMEOUT_SECS
from harness.stalls import WARM, assert_no_alarm

pytestmark = pytest.mark.usefixtures("new_torch")


def at(comment):
    return "at " + place_of("out_of_step.py", comment)


USUAL = rf"called all_reduce\(float32\[4\]\) {at('helper')}"
BACKWARD = rf"called all_reduce\(float32\[9\]\) in backward, {at('backward')}"
HANGS = None
# What rank 2 and the others have done, and the exit code if the run ends by itself.
FAULTS = {
    "extra": (rf"called barrier\(\) {at('extra')}", BACKWARD, HANGS),
    "extra_alike": (rf"called all_reduce\(float32\[9\]\) {at('alike')}", BACKWARD, 134),
    "missing": (rf"called broadcast\(float32\[2\], root 0\) {at('root')}", USUAL, HANGS),
    "leave": ("finished without calling it", USUAL, 1),
    "operation": (rf"called broadcast\(float32\[4\], root 0\) {at('operation')}", USUAL, HANGS),
    "shape": (rf"called all_reduce\(float32\[20,20\]\) {at('shape')}", USUAL, 134),
    "dtype": (rf"called all_reduce\(int32\[4\]\) .* from {place_of('out_of_step.py', 'dtype')}",
              USUAL, 0),
    "root": (rf"called broadcast\(float32\[2\], root 1\) {at('root')}",
             r"called broadcast\(float32\[2\], root 0\)", HANGS),
    "order": (rf"called broadcast\(float32\[2\], root 0\) {at('order')}", USUAL, HANGS),
    "group": (rf"called .* {at('group')}, collective 1 of group 1 \(ranks 2-3\)", USUAL, HANGS),
}


def start_two_nodes(box, network, arguments):
    return start_static(box, f"--nproc-per-node 2 {WARM} --report rNODE.json {arguments}",
                        hosts=network.hosts(2))


def run_script(box, ranks, body, flags="", code=0):
    box.write("w.py", "import sys, time, torch, torch.distributed as dist\n"
              f"dist.init_process_group('gloo')\nrank = dist.get_rank()\n{body}")
    return box.run(f"rankrun --nproc-per-node {ranks} --preload torch --report r.json {flags} w.py",
                   code, TORCH_TIMEOUT_SECS)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_rank_and_the_line_are_named_on_two_nodes(box, network, fault):
    odd, others, code = FAULTS[fault]
    launchers = start_two_nodes(box, network, f"out_of_step.py {fault}")
    launchers[0].says(r"warning: rank 2 \(node2\) is out of step", f"  rank 2 {odd}",
                      f"  ranks 0-1,3 {others}", timeout=TORCH_TIMEOUT_SECS)
    if code is HANGS:
        launchers[0].signal(signal.SIGTERM)
    all_exit(launchers, 143 if code is HANGS else code)
    assert len(warnings_of(launchers[0])) == 1
    for report in box.json("r0.json"), box.json("r1.json"):
        assert report["mismatch"].items() >= {"rank": 2, "node": "node2"}.items()
        assert re.search(odd, report["mismatch"]["message"])
        if code:
            assert report["cause"].items() >= {"kind": "mismatch", "rank": 2}.items()


def test_a_hang_at_the_mismatch_has_that_rank_as_its_cause(box):
    launcher = box.run(f"rankrun --nproc-per-node 4 {WARM} --hang-timeout 2 --report r.json "
                       "out_of_step.py group_in_backward", 124, TORCH_TIMEOUT_SECS)
    launcher.says(r"hang-timeout\): rank 2 \(\S+\) is out of step: .* different groups",
                  f"ranks 0-1,3 {BACKWARD}")
    cause = box.json("r.json")["cause"]
    assert (cause["kind"], cause["rank"]) == ("hang", 2)
    assert re.fullmatch(at("pair"), f"at {cause['file']}:{cause['line']}")


def test_a_timeout_at_the_mismatch_has_that_rank_as_its_cause(box):
    box.run(f"rankrun --nproc-per-node 4 {WARM} --report r.json out_of_step.py operation 2", 1,
            TORCH_TIMEOUT_SECS).says(r"as a result, rank \d \(\S+\) timed out")
    assert box.json("r.json")["cause"].items() >= {"kind": "mismatch", "rank": 2}.items()


WRONG_DTYPE = "dist.all_reduce(torch.ones(1, dtype=torch.int32 if rank == 1 else torch.float32))\n"


def test_a_tie_shows_both_sides_and_blames_neither(box):
    run_script(box, 2, WRONG_DTYPE, "--log-dir logs").says(
        r"ranks 0-1 \(\S+\) are out of step with each other at collective 1 of the default group",
        r"rank 0 called all_reduce\(float32\[1\]\) at w.py:4", r"rank 1 called all_reduce\(int32")
    assert box.json("r.json")["mismatch"].items() >= {"rank": None, "node": None}.items()
    assert "mismatch" in box.run("rankctl timeline logs").out


def test_a_subgroups_root_is_shown_as_the_global_rank(box):
    run_script(box, 3, """\
pair = dist.new_group([1, 2])
if rank > 0:
    dist.broadcast(torch.ones(1, dtype=torch.int32 if rank == 1 else torch.float32), 2, pair)
dist.barrier()
""").says(r"broadcast\(int32\[1\], root 2\)")


def test_the_first_difference_is_found_among_thousands_of_calls(box):
    calls = "for _ in range(1000): dist.all_reduce(torch.ones(1))\n"
    run_script(box, 3, calls + WRONG_DTYPE + calls + WRONG_DTYPE).says(
        r"rank 1 \(\S+\) is out of step at collective 1001 ")


def test_a_silent_mismatch_is_not_blamed_for_another_failure(box):
    run_script(box, 3, WRONG_DTYPE + "assert rank != 2\ntime.sleep(900)", code=1)
    report = box.json("r.json")
    assert (report["mismatch"]["rank"], report["cause"]["rank"]) == (1, 2)


def test_ranks_that_have_arrived_are_compared_without_one_that_has_not(box):
    box.write("w.py", "import time, torch, torch.distributed as dist\n"
              "dist.init_process_group('gloo')\nrank = dist.get_rank()\n"
              f"time.sleep(900 * (rank == 3))\n{WRONG_DTYPE}")
    box.start("rankrun --nproc-per-node 4 --preload torch w.py").says(
        r"rank 1 \(\S+\) is out of step", "ranks 0,2 called", timeout=TORCH_TIMEOUT_SECS)


def test_collectives_off_records_nothing(box):
    assert_no_alarm(run_script(box, 2, WRONG_DTYPE, "--collectives off"))
    assert box.json("r.json")["mismatch"] is None


def test_what_a_signal_handler_calls_after_our_stop_is_no_mismatch(box):
    body = ("import signal\nsignal.signal(signal.SIGTERM, lambda *_: (dist.all_reduce("
            "torch.ones(1 + rank), async_op=True), time.sleep(2)))\n"
            "dist.barrier()\nsys.exit(3) if rank == 2 else signal.pause()")
    run_script(box, 3, body, code=3)
    assert box.json("r.json")["mismatch"] is None


def test_groups_and_programs_in_turn_and_separate_worlds_are_kept_apart(box):
    box.write("w.py", """\
import os, sys, torch, torch.distributed as dist
rank = int(os.environ["RANK"])
for size in map(int, sys.argv[1:]):
    dist.init_process_group("gloo")
    dist.all_reduce(torch.ones(size))
    dist.destroy_process_group()
dist.init_process_group("gloo", f"file://{os.getcwd()}/{size}.{rank // 2}", rank=rank % 2,
                        world_size=2)
dist.all_reduce(torch.ones(1 + rank // 2))
dist.destroy_process_group()
""")
    assert_no_alarm(box.run("rankrun --nproc-per-node 4 --no-python sh -c "
                            "'python w.py 1 2 && python w.py 3'", timeout=TORCH_TIMEOUT_SECS))


def test_a_script_that_never_destroys_its_groups_exits_cleanly(box):
    """C++ then frees them after Python has ended. A preloaded worker would skip that."""
    box.write("w.py", "import torch.distributed as dist\ndist.init_process_group('gloo')\n"
              "kept, destroyed = dist.new_group(), dist.new_group()\n"
              "dist.barrier(destroyed)\ndist.destroy_process_group(destroyed)\ndist.barrier()")
    assert_no_alarm(box.run("rankrun --nproc-per-node 2 w.py", timeout=TORCH_TIMEOUT_SECS))


def test_an_exception_from_a_signal_handler_is_not_lost_in_the_hook(box):
    assert_no_alarm(run_script(box, 2, """\
import _rankrun_probe.collectives.pre_hook as hook
def handler(): raise TimeoutError
hook.get_ident = handler
try:
    dist.barrier()
except TimeoutError:
    sys.exit()
sys.exit("the exception was lost")
"""))


def test_rankctl_stacks_shows_each_ranks_last_collective(box):
    launcher = box.start(f"rankrun --nproc-per-node 4 {WARM} --hang-warn 1 out_of_step.py sleep")
    launcher.says(r"no progress .*rank 2 \(\S+\) is in <module>", timeout=TORCH_TIMEOUT_SECS)
    box.run("rankctl stacks").prints(rf"rank 2 last {BACKWARD}, collective 21 of the default group",
                                     f"ranks 0-1,3 last {USUAL}, collective 22 ")
    odd, _ = json.loads(box.run("rankctl stacks --json").out)["groups"]
    assert [each["ranks"] for each in odd["last_collectives"]] == ["2"]
    assert not any("out of step" in message for message in launcher.messages)


def test_healthy_collectives_raise_no_alarm_and_give_the_same_graphs_and_results(box):
    command = f"rankrun --nproc-per-node 4 {WARM} {{}} in_step.py"
    bare = box.run(command.format("--no-probe"), timeout=TORCH_TIMEOUT_SECS)
    launcher = box.run(command.format(""), timeout=TORCH_TIMEOUT_SECS)
    assert json.loads(launcher.out) == json.loads(bare.out)
    launcher.says(r"rank 2 called all_reduce\(int32\[77\]\)")
    assert len(warnings_of(launcher)) == 1


@pytest.mark.parametrize("script", ["lightning_fit.py fit fabric", "transformers_train.py"])
def test_frameworks_raise_no_alarm(box, script):
    packages = next(FRAMEWORKS.glob("torch/lib/python3.*/site-packages"), None)
    if not packages:
        pytest.skip("needs Lightning and Transformers; run contrib/setup.sh")
    launcher = box.run(f"rankrun --nproc-per-node 2 on_newer_torch.py {packages} {script}",
                       timeout=FRAMEWORK_TIMEOUT_SECS)
    launcher.says(r"rank 1 called all_reduce\(int32\[77\]\)")
    assert len(warnings_of(launcher)) == 1


class TestWithoutHooks:
    """PyTorch 2.13 has none, so its flight recorder is read."""

    @pytest.fixture(autouse=True)
    def older_torch(self, box, new_torch):
        use_frameworks(box, "torch")

    @pytest.mark.parametrize("flags, timeout, code", [("--hang-timeout 2", "", 124), ("", 2, 1)])
    def test_the_rank_and_line_are_named_at_a_hang_or_a_failure(self, box, flags, timeout, code):
        launcher = box.run(f"rankrun --nproc-per-node 4 {WARM} --report r.json {flags} "
                           f"out_of_step.py extra {timeout}", code, FRAMEWORK_TIMEOUT_SECS)
        launcher.says(rf"rank 2 called barrier\(\) {at('extra')}", f"ranks 0-1,3 {BACKWARD}")
        assert box.json("r.json")["cause"]["rank"] == 2

    def test_healthy_collectives_raise_no_alarm(self, box):
        box.write("w.py", "import runpy, time\n"
                  "import torch.distributed as dist\n"
                  "dist.destroy_process_group = lambda: time.sleep(900)\n"
                  "runpy.run_path('in_step.py')")
        box.start(f"rankrun --nproc-per-node 4 {WARM} --hang-warn 3 w.py").says(
            r"rank 2 called all_reduce\(int32\[77\]\)", timeout=FRAMEWORK_TIMEOUT_SECS)
