#!/bin/bash
# run.sh [PYTEST_ARGUMENT...]: sets up, builds, and runs the unit and
# end-to-end tests. Those that need root are skipped without it.
# shellcheck disable=SC2317 # step calls the functions.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
source tests/steps.sh

set_up() {
    RANKRUN_TORCH_ENV=$(contrib/setup.sh) || return
    [[ -z $RANKRUN_TORCH_ENV ]] || export RANKRUN_TORCH_ENV
}

step "set-up" set_up || finish
step "build" contrib/build.sh "$work/shared" --enable-werror --with-static-file || finish
counted run_unit_tests "$work/shared/build"
RANKRUN_PREFIX=$work/shared/install RANKRUN_BUILD=$work/shared/build counted run_pytest "$@"
finish
