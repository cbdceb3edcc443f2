#!/bin/bash
# build-deb.sh DIR: leaves the release tarball and Debian's packages in DIR.
# Needs debhelper and what contrib/setup.sh installs, but not root.
set -euo pipefail

mkdir -p "${1:?usage: build-deb.sh DIR}"
out=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
source_dir=$("$(dirname "$0")/../pristine-source.sh" "$work")

make_tarball() {
    "$source_dir/configure" --quiet
    make --silent dist
}

# The version has one home, configure.ac, so the changelog is made from it.
write_changelog() { # VERSION
    cat <<EOF
rankrun ($1) unstable; urgency=medium

  * Release $1.

 -- $(sed -n 's/^Maintainer: //p' debian/control)  $(date -R)
EOF
}

cd "$work"
make_tarball
tar -xf rankrun-*.tar.gz
cd rankrun-*/
cp -r contrib/packaging/debian .
cp LICENSE debian/copyright
write_changelog "${PWD##*-}" >debian/changelog
dpkg-buildpackage --build=binary --no-sign
cp ../rankrun-*.tar.gz ../*.deb "$out"
