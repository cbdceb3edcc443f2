"""The completions, in real shells."""

import re

import pytest

INSTALLED = {
    "bash": "share/bash-completion/completions/rankrun",
    "zsh": "share/zsh/site-functions/_rankrun",
}
TYPED_AND_COMPLETED = [
    ("--dry", "--dry-run"),
    ("--numa-binding ex", "--numa-binding exclusive"),
    ("--config pupp", "--config puppet.py"),
    ("--standalone pupp", "--standalone puppet.py"),
]


def assert_tab_completes(box, terminal, shell_command):
    box.write("bin/rankrun", '#!/bin/sh\necho "got <$*>"\n')
    terminal.enter(f"PATH=$HOME/bin:$PATH {shell_command}")
    for typed, completed in TYPED_AND_COMPLETED:
        terminal.shows("inner> ")
        terminal.enter(f"rankrun {typed}\t")
        assert terminal.shows("got <(.*)>")[1].rstrip("=") == completed


@pytest.mark.parametrize("shell", INSTALLED)
def test_the_installed_script_is_the_printed_one_and_has_every_flag(box, prefix, shell):
    script = box.run(f"rankrun --print-completion {shell}").out
    assert script == (prefix / INSTALLED[shell]).read_text()
    flags = re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", box.run("rankrun --help").out, re.M)
    assert len(flags) > 30
    assert [flag for flag in flags if flag not in script] == []


@pytest.mark.parametrize("shell", INSTALLED)
def test_tab_completes_flags_values_and_files(box, prefix, terminal, shell):
    script = prefix / INSTALLED[shell]
    box.write("bashrc", f"PS1='inner> '; source {script}\n")
    box.write(".zshrc", f"PS1='inner> '; fpath=({script.parent} $fpath)\n"
                        "autoload -U compinit; compinit -u -D\n")
    assert_tab_completes(box, terminal, {
        "bash": "bash --rcfile bashrc", "zsh": "zsh --no-globalrcs"}[shell])


def test_tcsh_completes_them_too(box, terminal):
    script = box.run("rankrun --print-completion tcsh").out
    box.write(".tcshrc", f"set edit prompt='inner> '\n{script}")
    assert_tab_completes(box, terminal, "tcsh")
