"""Lets pip install rankrun from source, by driving the autotools build.

The result is a wheel for this machine. contrib/packaging/build-wheels.sh turns it into
wheels for any Linux. configure reads CC, CFLAGS and the like from the environment, and gets
the words of RANKRUN_CONFIGURE_FLAGS as further arguments.
"""
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from setuptools import setup
from setuptools.command.editable_wheel import editable_wheel
from setuptools.command.install import install
from setuptools.command.sdist import sdist

SOURCE = Path(__file__).resolve().parent
# pip chooses the real prefix later, and the programs find each other by relative paths.
PREFIX = "/PREFIX"
# libslurm changes with each release of Slurm, so this rankrun calls scontrol instead.
CONFIGURE_FLAGS = [f"--prefix={PREFIX}", f"--libdir={PREFIX}/lib", "--sysconfdir=/etc",
                   "--without-slurm", "--enable-static-launcher=auto"]
# A wheel cannot hold links, and the systemd unit and the module file would need the real prefix.
LEFT_OUT = ["static", "torchrun", "*.la", "rendezvousd.service", "modulefiles"]
# What a checkout needs to make configure, with the packages of Debian and of RHEL.
AUTOTOOLS = {
    "autoreconf": ("autoconf", "autoconf"),
    "automake": ("automake", "automake"),
    "libtoolize": ("libtool", "libtool"),
    "pkg-config": ("pkg-config", "pkgconf-pkg-config"),
}


def read_version() -> str:
    version, = re.findall(r"AC_INIT\(\[rankrun\], \[(.+?)\]", (SOURCE / "configure.ac").read_text())
    return str(version)


def run(folder: Path, *command: str) -> None:
    if subprocess.run(command, cwd=folder).returncode != 0:
        sys.exit(f"error: {command[0]} has failed; its own message is above")


def require_autotools() -> None:
    missing = [program for program in AUTOTOOLS if not shutil.which(program)]
    if missing:
        debian, rhel = map(" ".join, zip(*(AUTOTOOLS[program] for program in missing)))
        sys.exit(f"error: rankrun cannot be built from git without {', '.join(missing)}.\n"
                 f"  On Debian or Ubuntu: apt-get install {debian}\n"
                 f"  On RHEL: dnf install {rhel}\n"
                 "Without root, install the rankrun wheel, which needs no build.")


def copy_source(copy: Path) -> None:
    """Copy the source without what an earlier build, or a virtual environment, has added."""
    if not (SOURCE / ".git").exists():
        shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns(
            ".*", "*.o", "*.lo", "*.a", "*.la"))
        return
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=SOURCE)
    for name in os.fsdecode(tracked).split("\0"):
        if (SOURCE / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, copy / name)


def configure_a_copy(*flags: str) -> Path:
    """Return the folder of a configured copy, so that the source itself stays as it is."""
    copy = Path(tempfile.mkdtemp(dir=scratch)) / "rankrun"
    copy_source(copy)
    # Unpacking can change the order of the files' times, and make would then run autoconf.
    now = copy.stat().st_mtime
    for path in copy.rglob("*"):
        os.utime(path, (now, now))
    if not (copy / "configure").exists():
        require_autotools()
        run(copy, "autoreconf", "--install")
    run(copy, "./configure", "--quiet", "--disable-dependency-tracking", *flags)
    return copy


class InstallWithPrograms(install):  # type: ignore[misc]
    """Adds what make install gives. The commands are the binaries, with no Python in front."""

    def run(self) -> None:
        super().run()
        build = configure_a_copy(
            *CONFIGURE_FLAGS, *shlex.split(os.environ.get("RANKRUN_CONFIGURE_FLAGS", "")))
        jobs = min(len(os.sched_getaffinity(0)), 8)
        run(build, "make", "--silent", f"--jobs={jobs}", "install-strip", f"DESTDIR={scratch}")

        prefix = Path(scratch + PREFIX)
        pkg_config_file = prefix / "lib/pkgconfig/rankrun.pc"
        pkg_config_file.write_text(
            pkg_config_file.read_text().replace(PREFIX, "${pcfiledir}/../.."))
        for folder in prefix.iterdir():
            target = (self.install_scripts if folder.name in ("bin", "sbin")
                      else os.path.join(self.install_data, folder.name))
            shutil.copytree(folder, target, ignore=shutil.ignore_patterns(*LEFT_OUT),
                            dirs_exist_ok=True)


class SdistFromMakeDist(sdist):  # type: ignore[misc]
    """The sdist is the release tarball, which has configure, with Python's metadata added."""

    def make_distribution(self) -> None:
        build, name = configure_a_copy(), self.distribution.get_fullname()
        run(build, "make", "--silent", "distdir")
        self.distribution.metadata.write_pkg_info(str(build / name))
        self.archive_files = [self.make_archive(
            os.path.abspath(os.path.join(self.dist_dir, name)), "gztar", str(build), name)]


class RefuseEditable(editable_wheel):  # type: ignore[misc]
    def run(self) -> None:
        sys.exit("error: an editable install would lack the rankrun command; leave out -e")


with tempfile.TemporaryDirectory(prefix="rankrun-build-") as scratch:
    setup(
        name="rankrun",
        version=read_version(),
        description="A launcher for distributed training, made for Slurm",
        license="MIT",
        python_requires=">=3.8",
        package_dir={"": "plugins/python"},
        packages=["rankrun"],
        package_data={"rankrun": ["py.typed"]},
        cmdclass={"install": InstallWithPrograms, "sdist": SdistFromMakeDist,
                  "editable_wheel": RefuseEditable},
        options={
            "bdist_wheel": {"plat_name": sysconfig.get_platform()},
            # By default, setuptools leaves these two folders in the source.
            "build": {"build_base": os.path.join(scratch, "build")},
            "egg_info": {"egg_base": scratch},
        },
    )
