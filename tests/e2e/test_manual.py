"""The installed manual keeps up with the programs."""

import re

import pytest

from harness.sandbox import SOURCE


@pytest.mark.parametrize("program, section", [
    ("rankrun", 1), ("rankctl", 1), ("rendezvousd", 8)])
def test_every_flag_is_in_the_man_page(box, prefix, program, section):
    page = (prefix / f"share/man/man{section}/{program}.{section}").read_text()
    flag = r"--[a-z][a-z-]+(?![_a-z])"
    flags = set(re.findall(rf"^  (?:-\w, )?({flag})", box.run(f"{program} --help").out, re.M))
    assert flags and flags == set(re.findall(flag, "".join(
        re.findall(r"^\.TP\n(.*\n)", page.replace("\\-", "-"), re.M))))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def links(page):
    """Returns (path, anchor) for each link within the project."""
    return [(page.parent / path if path else page, anchor) for path, anchor
            in re.findall(r"\]\((?!https:)([^#)]*)#?([^)]*)\)", prose(page))]


def test_every_link_leads_to_a_file_and_a_heading(prefix):
    installed = list((prefix / "share/doc/rankrun").glob("*.md"))
    pages = [*installed, *SOURCE.glob("*.md"), SOURCE / "tests/README.md"]
    broken = [(page.name, path.name, anchor) for page in pages for path, anchor in links(page)
              if not path.exists() or (anchor and anchor not in anchors(path))]
    assert installed and broken == []


def test_the_index_lists_every_page(prefix):
    index = prefix / "share/doc/rankrun/index.md"
    assert {path.name for path, _ in links(index)} | {index.name} == {
        page.name for page in (SOURCE / "docs").glob("*.md")}


def test_every_message_in_troubleshooting_exists(prefix):
    """The programs hold each message as a format, and the launcher holds the probe's source."""
    programs = b"".join(path.read_bytes() for path in (prefix / "bin").iterdir())
    strings = programs.decode("latin-1").split("\0")
    cells = re.findall(r"^\| (`.*?`) \|", (SOURCE / "docs/troubleshooting.md").read_text(), re.M)
    quotes = [quote for cell in cells for quote in re.findall("`(.*?)`", cell)]

    def exists(quote):
        pattern = re.compile(r"%[-.*\d]*l*[a-z]".join(map(re.escape, quote.split("..."))))
        return any(map(pattern.search, strings))

    assert len(quotes) > 40 and [quote for quote in quotes if not exists(quote)] == []
