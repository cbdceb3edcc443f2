"""Where the time went: the report's attempts, and rankctl summary as text and as a page."""

import json
import re
import shutil
from html.parser import HTMLParser

import pytest

from harness.isolation import require_root
from harness.nodes import all_exit, start_static
from harness.sandbox import SOURCE

USES = ["startup", "training", "stalls", "restarts", "waiting"]
MARKUP = "</pre></title><script>document.title='ran'</script><img src=x>&amp;\x1b[2J\""


class Page(HTMLParser):
    """What headless Chromium has made of the summary of a log folder."""

    def __init__(self, box, folder="logs"):
        super().__init__()
        self.tags, self.classes, self.text = [], [], ""
        if not shutil.which("chromium"):
            pytest.skip("needs chromium; run contrib/setup.sh")
        require_root("a network in which Chromium can reach nothing")
        self.source = box.run(f"rankctl summary --html {folder}").out
        path = box.write("summary.html", self.source)
        self.feed(box.run(
            "chromium --headless --disable-gpu --no-first-run --disable-background-networking "
            f"--disable-component-update --dump-dom {path.as_uri()}", timeout=120).out)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.classes.append((tag, dict(attributes).get("class")))

    def handle_data(self, data):
        self.text += data


def test_the_report_the_last_line_and_the_summary_account_for_the_same_time(box, network):
    launchers = all_exit(start_static(
        box, "--max-restarts 2 --hang-warn 1 --hang-timeout 4 --log-dir logs --report NODE.json "
        "attempts.py 1:raise 0:hang 1:pause", hosts=network.hosts(2)), 0)
    report = box.json("1.json")
    attempts, seconds = report["attempts"], report["seconds"]
    assert [(each["attempt"], each["steps"], each["world_size"], each["nodes"])
            for each in attempts] == [(number, 12, 2, ["node1", "node2"]) for number in range(3)]
    assert [each["cause"] and (each["cause"]["kind"], each["cause"]["rank"])
            for each in attempts] == [("exit", 1), ("hang", 0), None]
    times = [each[key] for each in attempts for key in ("began", "first_step", "ended")]
    assert times == sorted(times)
    assert sum(seconds[use] for use in USES) == pytest.approx(seconds["total"], abs=0.01)
    # These are the script's own sleeps, which no machine can shorten.
    assert seconds["startup"] >= 0.1 and seconds["restarts"] >= 0.2
    assert seconds["training"] >= 2 and seconds["stalls"] >= 6
    for launcher in launchers:
        launcher.says(r"^rankrun: 3 attempts in \S+: start-up \S+, training \S+, stalls \S+, ")

    summary = box.run("rankctl summary logs")
    summary.prints("3 attempts, exit 0", r"attempts.py:\d+: ValueError: batch is empty",
                   "--hang-timeout", "every worker exited 0")
    for use in USES:
        shown = summary.prints(rf"^{use.replace('startup', 'start-up')} +([\d.]+)s ")[1]
        assert float(shown) == pytest.approx(seconds[use], abs=1)


def test_a_spare_reports_the_attempts_that_it_had_no_part_in(box, job):
    job.command += " progress:5"
    job.start("--nnodes 2 --spares 2 --max-restarts 1", "node1", "node2", "node3", "node4")
    workers = job.runs_on("node1", "node2")
    job.launchers["node4"].says("stands by")
    workers[0].order("exit:3")
    job.finishes(job.runs_on("node3", "node2", after=workers), *job.launchers)
    for node in job.launchers:
        assert [(each["nodes"], each["steps"], each["cause"] and each["cause"]["node"])
                for each in box.json(f"{node}.json")["attempts"]] == [
                    (["node1", "node2"], 5, "node1"), (["node3", "node2"], 5, None)]


def test_the_page_shows_each_cause_with_its_stack_and_text_stays_text(box):
    box.run(["rankrun", "--nproc-per-node=2", "--max-restarts=2", "--hang-timeout=1",
             "--log-dir=logs", "--rdzv-id", MARKUP, "attempts.py", "1:raise", "0:hang", "ok"],
            env={"MESSAGE": f"{MARKUP}\nsecond line"})
    page = Page(box)
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert "ValueError: " + MARKUP.replace("\x1b", r"\x1b") in page.text
    for part in "second line", "Traceback (most recent call last)", "waits in barrier":
        assert part in page.text
    assert page.classes.count(("path", "incident")) == 2
    assert {("path", "steps"), ("rect", "training"), ("rect", "stalls")} <= set(page.classes)
    assert "\x1b" not in box.run("rankctl summary logs").out


def test_the_page_of_1000_nodes_has_a_row_for_each_that_matters(box):
    all_exit(start_static(box, "--max-restarts 1 --log-dir real attempts.py 1:raise ok"), 0)
    logs = {json.loads(text.splitlines()[1])["first_rank"]: text
            for text in (path.read_text() for path in box.dir.glob("real/*/events.jsonl"))}
    for node in range(1000):
        own = re.sub(r'"node": "[^"]*", "attempt"', f'"node": "gpu{node:04}", "attempt"',
                     logs[min(node, 1)])
        box.write(f"logs/{node}/events.jsonl",
                  re.sub(r'"node": "[^"]*", "message"', '"node": "gpu0617", "message"', own))
    page = Page(box)
    assert "on 1000 nodes" in page.text and "(999 nodes)" in page.text
    assert "gpu0617gpu0617" in page.text and len(page.source) < 30000


def test_the_logs_of_release_0_1_0_still_load(box):
    shutil.copytree(SOURCE / "tests/data/logs-0.1.0", box / "logs", copy_function=shutil.copyfile)
    box.run("rankctl summary --job 4711 logs").prints(
        "^run 4711.0: 3 attempts, exit 0", r"^stalls +2\.1s", r"^training +3\.0s",
        r"^0 .* rank 1 \(node2\): exit 7$")
    assert box.run("rankctl logs --rank 1 --attempt 2 logs").out == "rank 1, attempt 2\n"
    assert "exit 7" in box.run("rankctl summary --html logs").out
    assert "attempt 2" in box.run("rankctl timeline logs").out


def test_fields_of_any_kind_and_size_crash_no_reader(box):
    values = [None, -1, 0, 1, 1e300, -1e300, 2 ** 62, "", "x\n<", [], {"rank": [], "node": 1}]
    keys = """attempt steps first_step_age last_step_age quiet_seconds cause suspect stack gpus task
              node_list world_size first_rank workers exit_code job run_id message""".split()
    kinds = """launcher_began attempt_began steps steps stall_began straggler mismatch failure
               stall_ended stop_began wait_began restart_began standby_began run_ended""".split()
    for shift in range(len(values) * 4):
        box.write(f"logs/{shift}/events.jsonl", "".join(json.dumps({
            **{key: values[(shift + i * j) % len(values)] for j, key in enumerate(keys)},
            "event": kind, "node": f"n{shift % 3}", "attempt": 0,
            "time": [i, 1e300, -i, 1e9 + i][shift % 4]}) + "\n" for i, kind in enumerate(kinds)))
    for command in "summary", "summary --html", "timeline":
        assert box.run(f"rankctl {command} logs").out
    assert box.start("rankctl logs --rank 0 logs").wait() == 1


def test_a_folder_without_events_has_no_summary(box):
    box.run("rankctl summary .", code=1).says("--log-dir")
    box.run("rankctl summary", code=2).says("--log-dir")
