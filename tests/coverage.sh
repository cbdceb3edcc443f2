#!/bin/bash
# coverage.sh DIR [PYTEST_ARGUMENT...]: runs the tests on a build in DIR, prints
# their line coverage of the C code, and leaves the lines that never ran in
# DIR/lines.txt. Needs root, gcovr, and what contrib/setup.sh installs.
set -euo pipefail

dir=$(realpath -m "${1:?usage: coverage.sh DIR [PYTEST_ARGUMENT...]}")
shift
cd "$(dirname "$0")/.."
umask 022
mkdir -p "$dir"

# Forked processes end by _exit, which would drop their counts.
cat >"$dir/dump.h" <<'END'
#ifndef _GNU_SOURCE
#define _GNU_SOURCE 1
#endif
#include <unistd.h>
void __gcov_dump(void);
#define _exit(code) (__gcov_dump(), _exit(code))
END
contrib/build.sh "$dir" CFLAGS="-O0 --coverage -fprofile-update=atomic" \
    CPPFLAGS="-include $dir/dump.h"
make --silent -C "$dir/build" --jobs="$(nproc)" check TESTS=

# The tests run as several users, who all add to these files.
find "$dir/build" -name '*.gcno' | while read -r notes; do
    install --mode=666 /dev/null "${notes%.gcno}.gcda"
done

status=0
make --silent -C "$dir/build" --jobs="$(nproc)" check || status=$?
RANKRUN_PREFIX=$dir/install RANKRUN_BUILD=$dir/build \
    /usr/bin/python3 -m pytest --quiet --numprocesses=5 "$@" || status=$?
find "$dir/build" -name '*.gcda' -empty -delete
gcovr --root . --exclude tests/ --print-summary --output "$dir/lines.txt" "$dir/build"
exit "$status"
