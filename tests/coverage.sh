#!/bin/bash
# coverage.sh DIR [PYTEST_ARGUMENT...]: runs the tests on a build in DIR, prints
# their coverage of the C code, and leaves each line's count in DIR/lines.txt.
# Needs root, clang, llvm, acl, and what contrib/setup.sh installs.
set -euo pipefail

dir=$(realpath -m "${1:?usage: coverage.sh DIR [PYTEST_ARGUMENT...]}")
shift
cd "$(dirname "$0")/.."
umask 022

# The tests run as several users, who all add to these files.
rm -rf "$dir/counts"
mkdir -p "$dir/counts"
setfacl --modify other::rwx,default:other::rwx "$dir/counts"

# %c keeps the counts in the file itself, so that KILL and exec lose none.
contrib/build.sh "$dir" CC=clang \
    CFLAGS="-O1 -fprofile-instr-generate=$dir/counts/%m%c.profraw -fcoverage-mapping" \
    CPPFLAGS="-mllvm -runtime-counter-relocation"

status=0
make --silent -C "$dir/build" --jobs="$(nproc)" check || status=$?
RANKRUN_PREFIX=$dir/install RANKRUN_BUILD=$dir/build \
    /usr/bin/python3 -m pytest --quiet --numprocesses=5 "$@" || status=$?

llvm-profdata merge --output="$dir/merged" "$dir"/counts/*.profraw
mapfile -t programs < <(find "$dir/install" -type f -executable ! -name '*.la' \
    -printf '--object=%p\n')
view() { # report|show
    llvm-cov "$1" --instr-profile="$dir/merged" "$dir/install/bin/rankrun" "${programs[@]}" \
        --ignore-filename-regex='^/usr/|/tests/'
}
view show >"$dir/lines.txt"
view report | sed -n '1p;$p'
exit "$status"
