#!/bin/bash
# test-deb.sh DIR: installs the packages that build-deb.sh left in DIR on this
# machine, runs jobs with them on the test cluster, and purges them. Needs root.
set -euo pipefail

PACKAGES=(rankrun-spank rankrun-slurm rankrun-pmix rankrun-static rankrun
    librankrun-dev librankrun0)
dir=$(realpath "${1:?usage: test-deb.sh DIR}")
cd "$(dirname "$0")/../.."

fail() {
    echo "test-deb: $*" >&2
    exit 1
}

purge() {
    dpkg --purge "${PACKAGES[@]}"
}

use_packages() {
    # Without a path, Slurm must find the plugin in its own PluginDir.
    RANKRUN_PLUGIN=spank_rankrun.so RANKRUN_PREFIX=/usr CI=true \
        /usr/bin/python3 -m pytest --quiet \
        tests/slurm/test_spank.py::test_each_form_trains \
        tests/slurm/test_allocations.py::test_the_torchrun_link_never_calls_srun \
        tests/slurm/test_static_file.py \
        tests/e2e/test_collectives.py::test_a_c_program_gathers_bytes \
        tests/e2e/test_open_mpi.py::test_a_workstation_has_one_world \
        tests/e2e/test_rendezvousd.py
}

for package in "${PACKAGES[@]}"; do
    ! dpkg --status "$package" &>/dev/null || fail "$package is installed already"
done
trap purge EXIT
for package in rankrun rankrun-pmix rankrun-slurm rankrun-spank rankrun-static \
    librankrun0 librankrun-dev; do
    dpkg --install "$dir/$package"_*.deb
done
[[ $(dpkg-query -W -f '${Depends}' rankrun) != *slurm* ]] || fail "rankrun depends on Slurm"
[[ -z $(dpkg-query -W -f '${Depends}' rankrun-static) ]] || fail "rankrun-static has dependencies"
[[ $(/usr/libexec/rankrun/static/rankctl --version) == rankctl* ]] || fail "no static rankctl"
! compgen -G '/etc/systemd/system/*.wants/rendezvousd.service' || fail "the daemon is enabled"
mapfile -t files < <(dpkg --listfiles "${PACKAGES[@]}" | grep -E 'rankrun|rankctl|rendezvousd')
use_packages

trap - EXIT
purge
for file in "${files[@]}"; do
    [[ ! -e $file && ! -L $file ]] || fail "$file is left behind"
done
echo "test-deb: installed, used and removed ${PACKAGES[*]}"
