#!/bin/bash
# build-wheels.sh DIR: leaves the sdist and two wheels in DIR. pip chooses between them:
#
#   manylinux_2_28             has everything.
#   manylinux_2_17, musllinux  has only the static programs, and so fits any Linux. It
#                              lacks rankrun-pmix and librankrun, which need a glibc.
#
# Needs Debian 12 with what contrib/setup.sh installs, but neither root nor a network.
# RANKRUN_OLD_GLIBC_ENV names the conda environment that has the sysroot of glibc 2.28.
set -euo pipefail
umask 022

PYTHON=/usr/bin/python3
# The static programs hold code of these packages.
LINKED_IN=(libc6-dev libevent-dev libyaml-dev libjansson-dev nettle-dev libmunge-dev)

source_dir=$(realpath "$(dirname "$0")/../..")
mkdir -p "${1:?usage: build-wheels.sh DIR}"
out=$(realpath "$1")
machine=$(uname -m)
default_env=/opt/rankrun-glibc-2.28
[[ -d $default_env ]] || default_env=${XDG_CACHE_HOME:-$HOME/.cache}/rankrun-glibc-2.28
sysroot=${RANKRUN_OLD_GLIBC_ENV:-$default_env}/$machine-conda-linux-gnu/sysroot
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The wheel is built from the sdist, which shows that the sdist is whole.
build_for_this_machine() {
    (cd "$source_dir" && "$PYTHON" -c 'import sys; from setuptools import build_meta
build_meta.build_sdist(sys.argv[1])' "$work")
    RANKRUN_CONFIGURE_FLAGS="--enable-static-launcher --with-munge --without-pmix" \
        "$PYTHON" -m pip wheel --no-build-isolation --no-index --no-cache-dir rankrun-*.tar.gz
    "$PYTHON" -m wheel unpack --dest unpacked rankrun-*.whl
    # wheel unpack drops the files' modes.
    chmod +x unpacked/*/*.data/{scripts/*,data/share/doc/rankrun/examples/jobs/*.sh}
}

# Only the headers and the static libraries of libevent and Nettle come from this machine.
# The run path lets the helper find a libpmix in the conda environment that holds it.
build_for_old_glibc() {
    local libraries compiler="gcc --sysroot=$sysroot -B$sysroot/usr/lib64 -L$sysroot/lib64"
    libraries=/usr/lib/$(gcc -print-multiarch)
    tar -xf rankrun-*.tar.gz
    (
        cd rankrun-*/
        $compiler -O2 -fPIE -c contrib/packaging/arc4random.c
        ./configure --quiet --disable-dependency-tracking CC="$compiler" \
            --with-pmix --without-slurm --without-munge --without-hwloc --without-static-file \
            CPPFLAGS="-idirafter /usr/include -idirafter /usr/include/${libraries##*/}" \
            EVENT_LIBS="$libraries/libevent_core.a arc4random.o" \
            NETTLE_LIBS="$libraries/libnettle.a" \
            PMIX_LIBS="-Wl,--enable-new-dtags,-rpath,'\$\$ORIGIN/../../lib'"
        make --silent --jobs="$(nproc)" rankrun-nvml rankrun-pmix librankrun.la
        strip rankrun-nvml rankrun-pmix .libs/librankrun.so
    )
}

add_licences() { # FOLDER
    local package
    mkdir "$1"
    for package in "${LINKED_IN[@]}"; do
        cp "/usr/share/doc/$package/copyright" "$1/copyright.$package"
    done
    cp /usr/share/common-licenses/{LGPL-2.1,LGPL-3,GPL-2,GPL-3} "$1"
    {
        echo "The programs hold code of these source packages of Debian:"
        dpkg-query -W -f '${source:Package} ${source:Version}\n' "${LINKED_IN[@]}" | sort -u
    } >"$1/SOURCES"
}

pack() { # PLATFORM...
    local metadata=(unpacked/*/*.dist-info/WHEEL) platform
    sed -i '/^Tag: /d; /^$/d' "${metadata[0]}"
    for platform; do echo "Tag: py3-none-${platform}_$machine"; done >>"${metadata[0]}"
    "$PYTHON" -m wheel pack --dest-dir "$out" unpacked/*
}

if [[ ! -e $sysroot/lib64/libc-2.28.so ]]; then
    echo "build-wheels.sh: $sysroot has no glibc 2.28; run contrib/setup.sh," \
        "or set RANKRUN_OLD_GLIBC_ENV" >&2
    exit 1
fi
cd "$work"
build_for_this_machine
build_for_old_glibc
prefix=$(realpath unpacked/*/*.data/data)
add_licences "$prefix/share/doc/rankrun/licenses"

install -D -t "$prefix/libexec/rankrun" rankrun-*/rankrun-{nvml,pmix}
for library in "$prefix"/lib/librankrun.so*; do
    cp rankrun-*/.libs/librankrun.so "$library"
done
pack manylinux_2_28

rm -r "${prefix:?}"/{libexec,lib,include}
pack manylinux2014 manylinux_2_17 musllinux_1_1
cp rankrun-*.tar.gz "$out"
