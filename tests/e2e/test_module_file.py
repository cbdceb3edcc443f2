"""The installed module file, under Environment Modules."""

from pathlib import Path

import pytest

MODULES_INIT = Path("/usr/share/modules/init/bash")


def test_module_load_gives_the_programs_and_unload_takes_them_away(box, prefix):
    if not MODULES_INIT.exists():
        pytest.skip("needs environment-modules; run contrib/setup.sh")
    version = box.run("rankrun --version").out.split()[1]
    shell = box.run(["bash", "-ec", f"""
        source {MODULES_INIT}
        unset MANPATH
        module use {prefix}/share/modulefiles
        module load rankrun/{version}
        type -P rankrun rendezvousd
        pkg-config --variable=prefix rankrun
        echo "$MANPATH"
        rankrun record.py
        module unload rankrun
        echo "$PATH"
        """], env={"PATH": "/usr/bin:/bin"})
    assert shell.out.split() == [f"{prefix}/bin/rankrun", f"{prefix}/sbin/rendezvousd",
                                 str(prefix), f"{prefix}/share/man:", "/usr/bin:/bin"]
    assert len(box.workers()) == 1
