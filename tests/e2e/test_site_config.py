"""The site config: defaults that lose to all that a user gives, and fail no launch."""

import re

import pytest

from harness.isolation import require_root
from harness.plan import dry_run, parse_plan
from harness.workers import values


def test_the_file_is_found_in_the_config_folder(box, prefix):
    require_root("a mount namespace")
    del box.env["RANKRUN_SITE_CONFIG"]
    folder = prefix / "etc"
    folder.mkdir(exist_ok=True)
    mount = ["unshare", "--mount", "sh", "-c", f'mount --bind etc {folder} && exec "$@"', "sh"]
    path = box.write("etc/rankrun.yaml", "launch:\n  max_restarts: 3\n")
    assert dry_run(box, under=mount)["max_restarts"] == ("3", f"from {folder}/rankrun.yaml:2")
    assert dry_run(box, under=mount, env={"RANKRUN_SITE_CONFIG": "off"})["max_restarts"][0] == "0"
    path.unlink()
    assert box.run("rankrun --dry-run train.py", under=mount).err == ""


@pytest.mark.parametrize("flags, env, config, expected", [
    ("", {}, "", "1h"),
    ("--join-timeout 7s", {}, "", "7s"),
    ("", {"PET_JOIN_TIMEOUT": "7s"}, "", "7s"),
    ("--rdzv-conf join_timeout=7", {}, "", "7s"),
    ("", {}, "join_timeout: 7s", "7s"),
    ("", {"SLURM_RANKRUN_SITE_FLAGS": "--join-timeout=7s"}, "", "7s"),
])
def test_every_other_source_wins(box, flags, env, config, expected):
    box.write_site_config("launch:\n  join_timeout: 1h\n")
    box.write("job.yaml", f"launch: {{{config}}}")
    assert dry_run(box, f"--config job.yaml {flags} a.py", env=env)["join_timeout"][0] == expected


def test_a_false_in_the_users_config_wins(box):
    box.write_site_config("launch: {numa_binding: node, quiet: true, hang_timeout: 1h}")
    box.write("job.yaml", "launch: {numa_binding: false, quiet: false, hang_timeout: false}")
    assert dry_run(box)["numa_binding"].value == "node"
    plan = dry_run(box, "--config job.yaml train.py")
    assert "numa_binding" not in plan
    assert (plan["quiet"].value, plan["hang_timeout"].value) == ("false", "off")


def test_a_variable_applies_only_where_the_user_has_none(box):
    path = box.write_site_config("launch:\n  env:\n    A: ${USER}\n    B: site\n    C: site\n"
                                 "    D: site\n    E: ${SLURM_JOB_ID}\n")
    box.write("job.yaml", "launch: {env: {D: config}}")
    box.env.update(B="user", C="")
    box.run("rankrun --config job.yaml record.py")
    assert [box.workers()[0].env.get(name) for name in "ABCDE"] == [
        "alice", "user", "", "config", None]
    plan = box.run("rankrun --dry-run --config job.yaml record.py").out
    assert re.findall(r"^env +(\S+) +from (\S+)", plan, re.M) == [
        ("D=config", "job.yaml"), ("A=alice", f"{path}:3")]


@pytest.mark.parametrize("name", ["rankrun", "torchrun"])
def test_values_that_do_not_fit_a_login_host_are_left_out(box, prefix, name):
    box.write_site_config("launch: {max_restarts: 2, checkpoint_signal: USR1@5m, requeue: true,\n"
                          "  interface: ib9, numa_binding: node, stragglers: replace}")
    box.env["PATH"] = f"{prefix}/libexec/rankrun/torchrun:{box.env['PATH']}"
    assert "warning" not in box.run(f"{name} --nproc-per-node 2 record.py").err
    assert values(box.workers(), "TORCHELASTIC_MAX_RESTARTS") == ["2"] * 2
    box.run(f"{name} --requeue record.py", code=2).says(r"requeue \(from --requeue\) needs")


def test_values_that_a_users_flag_rules_out_are_left_out(box):
    box.write_site_config("launch: {hang_timeout: 1h, checkpoint_signal: USR1@5m}")
    box.env.update(SLURM_JOB_ID="7", SLURM_JOB_END_TIME="4000000000")
    assert dry_run(box, "--no-probe train.py")["hang_timeout"].value == "off"
    assert "checkpoint_signal" in dry_run(box)
    assert "checkpoint_signal" not in dry_run(box, "--shards 4 train.py")


def test_a_job_that_cannot_reach_slurm_still_runs(box, prefix):
    require_root("a mount namespace")
    box.write_site_config("launch: {checkpoint_signal: USR1@5m, requeue: true}")
    hide = f'mount -t tmpfs none {prefix}/libexec && exec "$@"'
    box.run(f"env PATH={prefix}/bin rankrun --no-python /bin/true", env={"SLURM_JOB_ID": "7"},
            under=["unshare", "--mount", "sh", "-c", hide, "sh"]
            ).says("requeue .* is left out", "checkpoint_signal .* is left out")


def test_a_nested_launch_does_not_restart_its_workers_too(box):
    box.write_site_config("launch: {max_restarts: 2}")
    inner = box.run("rankrun --no-python rankrun --nproc-per-node 2 --dry-run train.py")
    assert parse_plan(inner.out)["max_restarts"] == ("0", "from the default")


@pytest.mark.parametrize("line, fact", [
    *((f"  {key}", f"a site cannot set {key.split(':')[0]}") for key in [
        "nnodes: 2", "nproc_per_node: 2", "command: a.py", "shards: 4", "spares: 1",
        "no_auth: true", "rdzv_endpoint: head:29400"]),
    ("  env: {CUDA_VISIBLE_DEVICES: 0}", "the GPUs"),
    ("  env: {PET_NNODES: 2}", "only for the workers"),
    ("  env: {LD_LIBRARY_PATH: '/a:${LD_LIBRARY_PATH}'}", "cannot extend"),
    ("  env: {A: $HOME}", "in A, "),
    ("  hang_wran: 1m", "did you mean hang_warn"),
    ("  hang_warn: soon", "bad value 'soon' for hang_warn"),
    ("  max_restarts: 1", "given twice"),
    ("hang_warn: 1m", "indented under launch"),
    ("\thang_warn: 1m", "a tab"),
])
def test_a_mistake_gets_a_warning_and_none_of_the_file_applies(box, line, fact):
    path = box.write_site_config(f"launch:\n  max_restarts: 2\n{line}\n")
    box.run("rankrun record.py").says(f"warning: {path}:3: .*{fact}.*RANKRUN_SITE_CONFIG")
    assert values(box.workers(), "TORCHELASTIC_MAX_RESTARTS") == ["0"]


def test_a_file_that_cannot_be_read_gets_a_warning(box):
    path = box.write_site_config("launch: {max_restarts: 2}")
    (box / "site.yaml").chmod(0)
    box.run("rankrun record.py").says(f"{path}: Permission denied.*tell your admin")
    (box / "site.yaml").unlink()
    box.run("rankrun record.py").says(f"{path}: No such file")


def test_the_example_changes_nothing_until_its_lines_are_uncommented(box, prefix):
    example = (prefix / "share/doc/rankrun/examples/rankrun.yaml").read_text()
    path = box.write_site_config(example)
    launcher = box.run("rankrun --dry-run train.py")
    assert path not in launcher.out + launcher.err
    box.write_site_config(re.sub(r"(?m)^( +)# (\w+: )", r"\1\2", example))
    box.run("rankrun --dry-run train.py").prints(
        f"^hang_timeout +2h +from {path}", "^env +TRITON_CACHE_DIR=/tmp/triton-alice")
