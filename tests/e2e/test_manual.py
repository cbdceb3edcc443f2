"""The installed manual keeps up with the programs."""

import re

import pytest


@pytest.mark.parametrize("program, section", [
    ("rankrun", 1), ("rankctl", 1), ("rendezvousd", 8)])
def test_every_flag_is_in_the_man_page(box, prefix, program, section):
    page = (prefix / f"share/man/man{section}/{program}.{section}").read_text()
    flag = r"--[a-z][a-z-]+(?![_a-z])"
    flags = set(re.findall(rf"^  (?:-\w, )?({flag})", box.run(f"{program} --help").out, re.M))
    assert flags and flags == set(re.findall(flag, "".join(
        re.findall(r"^\.TP\n(.*\n)", page.replace("\\-", "-"), re.M))))


def test_every_link_leads_to_an_installed_file(prefix):
    manual = prefix / "share/doc/rankrun"
    links = {link for page in manual.glob("*.md")
             for link in re.findall(r"\]\((?!https:)([^#)]+)", page.read_text())}
    assert links and [link for link in links if not (manual / link).exists()] == []
