#!/bin/bash
# soak.sh [RESTARTS [PYTEST_ARGUMENT...]]: restarts runs on three nodes 5,000 times,
# and fails if memory, descriptors, threads, processes or files grow. Needs root.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ -z ${RANKRUN_PREFIX:-} ]]; then
    work=$(mktemp -d -t rankrun-soak.XXXXXX)
    trap 'rm -rf "$work"' EXIT
    # The tests run what is installed here as an ordinary user.
    umask 022
    chmod 755 "$work"
    contrib/build.sh "$work"
    export RANKRUN_PREFIX=$work/install
fi
# A skip would pass for a soak without growth.
CI=true RANKRUN_SOAK_RESTARTS=${1:-5000} /usr/bin/python3 -m pytest --quiet --capture=no \
    tests/e2e/test_soak.py "${@:2}"
