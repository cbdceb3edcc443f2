"""The fixtures of the SPANK plugin's tests."""

import os

import pytest

from harness.cluster import Cluster
from harness.spank import PluginLogin


@pytest.fixture(scope="session")
def plugin(prefix):
    if "RANKRUN_PLUGIN" in os.environ:
        return os.environ["RANKRUN_PLUGIN"]
    path = prefix / "lib/slurm/spank_rankrun.so"
    if not path.exists():
        pytest.skip("needs a build with Slurm's headers; run contrib/setup.sh")
    return path


@pytest.fixture(scope="session")
def plugin_cluster(scratch, plugin):
    folder = scratch / "plugin-cluster"
    folder.mkdir()
    # slurmd loads the stack as it starts.
    (folder / "plugstack.conf").write_text(f"required {plugin}\n")
    cluster = Cluster(folder)
    yield cluster
    cluster.close()


@pytest.fixture
def spank(box, plugin_cluster, plugin):
    """Like slurm, with the plugin required. No test may harm the cluster."""
    login = PluginLogin(box, plugin_cluster, plugin)
    yield login
    login.configure()
    plugin_cluster.cancel_jobs()
    login.assert_unharmed()
