"""--checkpoint-signal and --requeue where they cannot work."""

import pytest

from harness.isolation import require_root

FLAGS = ["--requeue", "--checkpoint-signal=USR1@5m"]


@pytest.mark.parametrize("flag", FLAGS)
def test_outside_slurm(box, flag):
    box.run(f"rankrun {flag} record.py", code=2).says(f"{flag[2:9]}.*Slurm job")
    assert not box.workers()


@pytest.mark.parametrize("flag", FLAGS)
def test_without_rankrun_slurm(box, prefix, flag):
    require_root("a mount namespace")
    hide = f'mount -t tmpfs none {prefix}/libexec && exec "$@"'
    launcher = box.run(f"env PATH={prefix}/bin rankrun {flag} record.py", code=2,
                       env={"SLURM_JOB_ID": "7"},
                       under=["unshare", "--mount", "sh", "-c", hide, "sh"])
    launcher.says(f"{flag[2:9]}.*rankrun-slurm")
    assert not box.workers()


@pytest.mark.parametrize("value", ["USR1", "@5m", "USR1@", "USR1@0", "KILL@5m", "URG@5m", "X@5m"])
def test_a_bad_checkpoint_signal(box, value):
    box.run(f"rankrun --checkpoint-signal {value} record.py", code=2).says("USR1@5m")
