#!/bin/bash
# on-release.sh RELEASE DIR [PYTEST_ARGUMENT...]: builds and tests rankrun with
# Slurm 24.11 or 26.05, in a root of the Debian that has this release. DIR keeps
# that root for the next run. Unless the arguments name files of tests/slurm, it
# runs the SPANK plugin's tests. Needs root, and what contrib/setup.sh installs.
set -euo pipefail

declare -A SUITES=([24.11]=trixie [26.05]=forky)
PACKAGES=(
    gcc libc6-dev make autoconf automake libtool pkgconf mawk
    libevent-dev libyaml-dev libjansson-dev nettle-dev uthash-dev
    libmunge-dev libslurm-dev slurmctld slurmd slurm-client munge
    iproute2 procps python3-pytest python3-pytest-xdist
)

if (($# < 2)) || [[ -z $1 || -z ${SUITES[$1]:-} ]]; then
    echo "usage: on-release.sh 24.11|26.05 DIR [PYTEST_ARGUMENT...]" >&2
    exit 2
fi
source_dir=$(realpath "$(dirname "$0")/../..")
release=$1
root=$(realpath -m "$2")
shift 2
export RANKRUN_TORCH_ENV=${RANKRUN_TORCH_ENV:-/opt/rankrun-torch}
umask 022

# Debian 12's debootstrap has no script named forky. Every recent suite's script
# is a link to that of sid, so a copy of debootstrap's files gets one more link.
make_root() ( # SUITE
    files=$(mktemp -d)
    trap 'rm -rf "$files"' EXIT
    cp -r /usr/share/debootstrap/. "$files"
    ln -sf sid "$files/scripts/$1"
    IFS=,
    DEBOOTSTRAP_DIR=$files unshare --mount \
        debootstrap --variant=minbase --include="${PACKAGES[*]}" "$1" "$root"
)

# With their own times, files could look older than the last run's objects.
copy_sources() {
    rm -rf "$root/src"
    mkdir "$root/src"
    git -C "$source_dir" ls-files -z --cached --others --exclude-standard |
        tar -C "$source_dir" --null -T - -c | tar -C "$root/src" -x --touch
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
    local version
    version=$(slurmd -V)
    if [[ $version != *" $release."* ]]; then
        echo "on-release.sh: $root has $version, not Slurm $release" >&2
        exit 1
    fi
    echo "Testing with $version"
    contrib/build.sh /build --enable-werror
    # pytest uses testpaths only if no argument names a file.
    RANKRUN_PREFIX=/build/install python3 -m pytest --quiet \
        --override-ini='testpaths=tests/slurm/test_spank*.py' "$@"
}

# debootstrap removes its own folder from the root once it has succeeded.
[[ -x $root/usr/sbin/slurmd && ! -d $root/debootstrap ]] || make_root "${SUITES[$release]}"
copy_sources
export root release
export -f enter_root build_and_test
exec unshare --mount --pid --fork --kill-child \
    bash -euo pipefail -c 'enter_root; build_and_test "$@"' bash "$@"
