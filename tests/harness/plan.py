"""Reads what --dry-run prints."""

import re
from collections import namedtuple

Value = namedtuple("Value", "value source")


def parse_plan(text):
    rows = (re.split(r" {2,}", line.strip()) for line in text.splitlines())
    return {row[0]: Value("  ".join(row[1:-1]), row[-1]) for row in rows if row[1:]}


def dry_run(box, arguments="train.py", launcher="rankrun", **options):
    return parse_plan(box.run(f"{launcher} --dry-run {arguments}", **options).out)


def coordinator_ports(plan):
    line = " ".join(plan["coordinator"])
    ports = [int(port) for port in re.findall(r"\b2\d{4}\b", line)]
    assert len(set(ports)) == 8, line
    return ports
