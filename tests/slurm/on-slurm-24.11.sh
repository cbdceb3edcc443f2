#!/bin/bash
# on-slurm-24.11.sh DIR [PYTEST_ARGUMENT...]: builds and tests the plugin in a
# Debian 13 root, which has Slurm 24.11. DIR keeps that root for the next run.
# Needs root, mmdebstrap, and the PyTorch that contrib/setup.sh installs.
set -euo pipefail

PACKAGES=(
    gcc libc6-dev make autoconf automake libtool pkg-config mawk
    libevent-dev libyaml-dev libjansson-dev nettle-dev uthash-dev
    libmunge-dev libslurm-dev slurmctld slurmd slurm-client munge
    iproute2 procps python3-pytest python3-pytest-xdist
)
source_dir=$(realpath "$(dirname "$0")/../..")
root=$(realpath -m "${1:?usage: on-slurm-24.11.sh DIR [PYTEST_ARGUMENT...]}")
shift
export RANKRUN_TORCH_ENV=${RANKRUN_TORCH_ENV:-/opt/rankrun-torch}

copy_sources() {
    mkdir -p "$root/src"
    git -C "$source_dir" ls-files -z --cached --others --exclude-standard |
        tar -C "$source_dir" --null -T - -c | tar -C "$root/src" -x
}

# chroot would not do: the lab's hosts start from their mount namespace's root.
enter_root() {
    mount --bind "$root" "$root"
    cd "$root"
    mount -t proc proc proc
    mount --rbind /sys sys
    mount --rbind /dev dev
    mkdir -p "./$RANKRUN_TORCH_ENV"
    mount --bind -o ro "$RANKRUN_TORCH_ENV" "./$RANKRUN_TORCH_ENV"
    pivot_root . mnt
    hash -r
    umount --lazy /mnt
    cd /src
}

build_and_test() {
    slurmd -V | grep '^slurm-wlm 24\.11\.'
    contrib/build.sh /build --enable-werror
    RANKRUN_PREFIX=/build/install python3 -m pytest --quiet "$@" tests/slurm/test_spank*.py
}

[[ -x $root/usr/sbin/slurmd ]] ||
    mmdebstrap --variant=apt --include="${PACKAGES[*]}" trixie "$root"
copy_sources
export root
export -f enter_root build_and_test
exec unshare --mount --pid --fork --kill-child \
    bash -euo pipefail -c 'enter_root; build_and_test "$@"' bash "$@"
