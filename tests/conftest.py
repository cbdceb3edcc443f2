"""The fixtures of the end-to-end tests. See README.md."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness.cgroup import Cgroup
from harness.cluster import Cluster, Login
from harness.containers import Image, build_image
from harness.elastic import ElasticJob
from harness.frameworks import use_frameworks
from harness.health import build_fake_nvml
from harness.isolation import IS_ROOT, admin, isolate_names, isolate_network, require_root
from harness.network import Network
from harness.pytorch import use_torch
from harness.sandbox import Sandbox
from harness.terminal import Terminal

# These need real GPUs, so pytest collects them only if it is given their folder.
collect_ignore = ["gpu"]


def pytest_configure():
    # nohup and a script's & ignore these, which every command would inherit.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"


def new_folder(parent=None):
    """Makes a folder that, unlike pytest's tmp_path, is open to the ordinary user."""
    folder = Path(tempfile.mkdtemp(prefix="rankrun-", dir=parent)).resolve()
    folder.chmod(0o755)
    return folder


def installed(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set; tests/run.sh builds and sets it")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def scratch():
    os.umask(0o022)
    folder = new_folder()
    if IS_ROOT:
        isolate_names(folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def prefix():
    return installed("RANKRUN_PREFIX")


@pytest.fixture(scope="session")
def static_launcher(prefix):
    if os.environ.get("RANKRUN_STATIC"):
        return installed("RANKRUN_STATIC")
    path = prefix / "libexec/rankrun/static/rankrun"
    if not path.exists():
        pytest.skip("needs a build with the static file; run contrib/setup.sh")
    return path


@pytest.fixture
def box(scratch, prefix):
    if IS_ROOT:
        isolate_network()
    folder = new_folder(scratch)
    sandbox = Sandbox(folder, prefix)
    yield sandbox
    sandbox.close()
    shutil.rmtree(folder)


@pytest.fixture
def new_torch(box):
    use_torch(box, "2.14")


@pytest.fixture
def torch_frameworks(box):
    """Lightning, Transformers, Accelerate and Hydra."""
    use_frameworks(box, "torch")


@pytest.fixture
def jax(box):
    use_frameworks(box, "jax")


@pytest.fixture(params=["2.14", "debian"])
def each_torch(box, request):
    use_torch(box, request.param)


@pytest.fixture(scope="session")
def image_files(scratch, static_launcher):
    folder = new_folder(scratch)
    build_image(folder, static_launcher)
    return folder


@pytest.fixture
def image(box, image_files):
    """A container image. Add or remove files, but edit none: they are hard links."""
    folder = box.dir.parent / "image"
    admin("cp", "--archive", "--link", image_files, folder)
    return Image(box, folder)


@pytest.fixture
def terminal(box):
    opened = Terminal(box)
    yield opened
    print(opened.screen)
    opened.hang_up()


@pytest.fixture
def network(box, scratch):
    require_root("network namespaces")
    made = Network(new_folder(scratch))
    yield made
    box.close()
    made.close()


@pytest.fixture
def job(box, network):
    """An elastic run on up to five hosts, whose attempts must never overlap."""
    yield ElasticJob(box, network.hosts(5))
    assert not (box / "overlap-seen").exists()


@pytest.fixture(scope="session")
def fake_nvml(scratch):
    """The folder of an imitation of NVIDIA's management library."""
    return build_fake_nvml(new_folder(scratch))


@pytest.fixture
def make_cgroup(box):
    made = []

    def make(controller):
        made.append(Cgroup(controller))
        return made[-1]

    yield make
    for cgroup in made:
        cgroup.thaw()
        box.close()
        cgroup.remove()


@pytest.fixture(scope="session")
def shared_cluster(scratch):
    cluster = Cluster(new_folder(scratch))
    yield cluster
    cluster.close()


@pytest.fixture
def slurm(box, shared_cluster):
    """Four nodes that other tests use afterwards: leave them as they are."""
    yield Login(box, shared_cluster)
    shared_cluster.cancel_jobs()


@pytest.fixture
def make_slurm(box, scratch):
    """A cluster for this test alone, with the arguments of Cluster."""
    made = []

    def make(**options):
        made.append(Cluster(new_folder(scratch), **options))
        return Login(box, made[-1])

    yield make
    for cluster in made:
        cluster.close()
