#!/bin/bash
# Installs all that the build, the examples and the tests need on Debian 12.
# Prints the folder of the environment with PyTorch 2.14 and XGBoost, if there is one.
set -euo pipefail
# shellcheck source=contrib/apt.sh
source "$(dirname "$0")/apt.sh"

PACKAGES=(
    gcc libc6-dev make autoconf automake libtool pkg-config git
    libevent-dev libyaml-dev libjansson-dev nettle-dev uthash-dev
    libmunge-dev libhwloc-dev libslurm-dev check
    slurmctld slurmd slurm-client munge iproute2 nftables procps strace zsh tcsh parallel
    libfaketime python3-torch python3-pytest python3-pytest-xdist mpich libmpich-dev
    libpmix-dev libopenmpi-dev charliecloud-runtime
    shellcheck mypy flake8 clang-format clang-tidy bear mandoc prometheus systemd
    debhelper build-essential rpm debootstrap
    environment-modules chromium
    python3-venv python3-pip python3-setuptools python3-wheel
)
SERVICES=(slurmctld slurmd munge prometheus)

# Open MPI's packages would take mpicc, mpiexec and libmpi.so over from MPICH.
keep_mpi_alternatives() {
    local name path
    while read -r name _ path; do
        [[ $name != mpi* ]] || as_root update-alternatives --quiet --set "$name" "$path"
    done < <(update-alternatives --get-selections)
}

install_packages() {
    local name missing=() new_services=()
    for name in "${PACKAGES[@]}"; do is_installed "$name" || missing+=("$name"); done
    for name in "${SERVICES[@]}"; do is_installed "$name" || new_services+=("$name"); done
    ((${#missing[@]} > 0)) || return 0

    is_installed libopenmpi-dev || keep_mpi_alternatives
    apt_install "${missing[@]}"
    # The tests start their own daemons, so these need not come up at boot.
    if ((${#new_services[@]} > 0)) && [[ -d /run/systemd/system ]]; then
        as_root systemctl disable "${new_services[@]}"
    fi
}

install_pytorch() {
    [[ ! -x $1/bin/torchrun ]] || return 0
    if command -v micromamba >/dev/null; then
        # The tests run it as an ordinary user.
        (umask 022 && micromamba create -y -q -p "$1" -c conda-forge \
            pytorch-cpu=2.14 python=3.13 numpy)
    else
        echo "setup: without micromamba, only Debian's PyTorch 1.13 is installed"
    fi
}

# A step of its own, for environments that were made without these. With regex, this
# Python can import the frameworks of another environment.
install_xgboost_and_regex() {
    [[ -x $1/bin/torchrun ]] && command -v micromamba >/dev/null || return 0
    ! compgen -G "$1/lib/python3*/site-packages/regex" >/dev/null || return 0
    (umask 022 && micromamba install -y -q -p "$1" -c conda-forge --freeze-installed \
        'py-xgboost=3.*=cpu*' regex)
}

# Debian 12 has no Apptainer. Only tests that need root use it.
install_apptainer() {
    [[ ! -x $1/bin/apptainer ]] && ((EUID == 0)) || return 0
    if command -v micromamba >/dev/null; then
        (umask 022 && micromamba create -y -q -p "$1" -c conda-forge 'apptainer=1.*')
    else
        echo "setup: without micromamba, Apptainer is not installed"
    fi
}

# One environment for all would have older releases of PyTorch and JAX. The tests of
# frameworks need root, which keeps them in a network of their own.
install_frameworks() { # FOLDER PACKAGE...
    [[ ! -x $1/bin/python ]] && ((EUID == 0)) || return 0
    if command -v micromamba >/dev/null; then
        (umask 022 && micromamba create -y -q -p "$1" -c conda-forge python=3.12 "${@:2}")
    else
        echo "setup: without micromamba, these are not installed: ${*:2}"
    fi
}

# A compiler and libraries for glibc 2.28, which RHEL 8 has, and the oldest Python that the
# wheel fits. contrib/packaging/build-wheels.sh needs only its sysroot.
install_old_glibc() {
    local platform=linux-64
    [[ ! -x $1/bin/python ]] || return 0
    [[ $(uname -m) == x86_64 ]] || platform=linux-$(uname -m)
    if command -v micromamba >/dev/null; then
        (umask 022 && micromamba create -y -q -p "$1" -c conda-forge \
            "sysroot_$platform=2.28" "gcc_$platform=12" libevent yaml jansson nettle munge \
            libhwloc slurm python=3.8 pip setuptools wheel)
    else
        echo "setup: without micromamba, the sysroot of glibc 2.28 is not installed"
    fi
}

# The tests build an imitation of NVML with NVIDIA's own header. They need root for it.
install_nvml_header() {
    [[ ! -d $1/targets ]] && ((EUID == 0)) || return 0
    if command -v micromamba >/dev/null; then
        (umask 022 && micromamba create -y -q -p "$1" -c conda-forge 'cuda-nvml-dev=13.*')
    else
        echo "setup: without micromamba, nvml.h is not installed"
    fi
}

install_environments() {
    local frameworks=${RANKRUN_FRAMEWORKS:-/opt/rankrun-frameworks}
    install_pytorch "$torch_env"
    install_xgboost_and_regex "$torch_env"
    install_apptainer "${RANKRUN_APPTAINER_ENV:-/opt/rankrun-apptainer}"
    install_nvml_header "${RANKRUN_NVML_ENV:-/opt/rankrun-nvml}"
    install_old_glibc "${RANKRUN_OLD_GLIBC_ENV:-$old_glibc_env}"
    install_frameworks "$frameworks/torch" pytorch-cpu=2.13 lightning=2.6 transformers=5.17 \
        accelerate=1.13 hydra-core=1.3
    install_frameworks "$frameworks/jax" jax=0.10 'jaxlib=0.10.*=cpu*' mpi4py=4.1 openmpi=5.0 \
        scipy multiprocess=0.70
    install_frameworks "$frameworks/mpich" mpich=5.0
    install_frameworks "$frameworks/ray" ray-default=2.52
}

if ((EUID == 0)); then
    old_glibc_env=/opt/rankrun-glibc-2.28
    torch_env=${RANKRUN_TORCH_ENV:-/opt/rankrun-torch}
else
    old_glibc_env=${XDG_CACHE_HOME:-$HOME/.cache}/rankrun-glibc-2.28
    torch_env=${RANKRUN_TORCH_ENV:-${XDG_CACHE_HOME:-$HOME/.cache}/rankrun-torch}
fi
# The environments need none of Debian's packages, so the two are installed at the same time.
install_environments >&2 &
environments_pid=$!
# If install_packages fails, this keeps the script from exiting while the other half still runs.
trap wait EXIT
install_packages >&2
wait "$environments_pid"
[[ ! -x $torch_env/bin/torchrun ]] || echo "$torch_env"
