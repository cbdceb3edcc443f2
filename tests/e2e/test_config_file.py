"""A config as people write it gives the plan of the clean one."""

import pytest

from harness.plan import dry_run


def plan_of(box, config, flags="", **options):
    (box / "c.yaml").write_bytes(config if isinstance(config, bytes) else config.encode())
    plan = dry_run(box, f"--config c.yaml --rdzv-id 1 {flags} record.py", **options)
    return {name: row.value for name, row in plan.items()}


@pytest.mark.parametrize("word", ["false", "No", "0", "OFF", "'false'"])
def test_false_turns_a_mode_off(box, word):
    keys = ["xgboost", "stragglers", "hang_warn", "hang_timeout"]
    plan = plan_of(box, "launch:\n" + "".join(f"  {key}: {word}\n" for key in keys))
    assert [plan[key] for key in keys] == ["off"] * 4


@pytest.mark.parametrize("word, served", [("false", False), ("0", False), ("Yes", True)])
def test_xgboost_is_served_only_if_true(box, word, served):
    box.write("c.yaml", f"launch:\n  xgboost: {word}\n")
    launcher = box.run("rankrun --config c.yaml --no-python env")
    assert ("DMLC_TRACKER_PORT=" in launcher.out) == served


def test_false_leaves_out_what_has_no_default(box):
    keys = ["preload", "report", "log_dir", "shards", "shard_dir", "token_file", "interface",
            "numa_binding", "checkpoint_signal", "tee", "rdzv_endpoint"]
    config = "launch:\n" + "".join(f"  {key}: false\n" for key in keys)
    assert plan_of(box, config) == plan_of(box, "launch: {}")
    assert plan_of(box, "launch: {report: 'no'}")["report"] == "no"
    assert plan_of(box, config, "--preload json")["preload"] == "json"


def test_false_also_declines_a_sites_flag(box):
    site = {"SLURM_RANKRUN_SITE_FLAGS": "--preload json"}
    assert plan_of(box, "launch: {}", env=site)["preload"] == "json"
    assert "preload" not in plan_of(box, "launch: {preload: no}", env=site)


@pytest.mark.parametrize("key, written, value", [
    ("preload", "[json, os.path]", "json,os.path"),
    ("preload", "\n    - json\n    - os.path", "json,os.path"),
    ("signals_to_handle", "[SIGTERM, SIGUSR1]", "SIGTERM,SIGUSR1"),
    ("local_ranks_filter", "[0, 2]", "0,2"),
    ("duplicate_stdout_filters", "['a,b', c]", "a,,b,c"),
    ("duplicate_stderr_filters", "[a, b]", "a,b"),
    ("tee", "['0:1', '1:3']", "0:1,1:3"),
    ("redirects", "{0: 1, 1: 3}", "0:1,1:3"),
    ("rdzv_conf", "[join_timeout=5]", "join_timeout=5"),
    ("rdzv_conf", "{join_timeout: 5, is_host: true}", "join_timeout=5,is_host=true"),
])
def test_a_list_stands_for_commas(box, key, written, value):
    assert plan_of(box, f"launch:\n  {key}: {written}\n")[key] == value


def test_a_key_replaces_a_merged_one_even_with_nothing(box):
    plan = plan_of(box, "base: &base {preload: json, max_restarts: 3, role: a, nnodes: x}\n"
                        "launch: {<<: *base, preload: false, max_restarts: ~, nnodes: 1}\n")
    assert (plan.get("preload"), plan["max_restarts"], plan["role"]) == (None, "0", "a")
