# shellcheck shell=bash
# Runs steps to the end whatever fails, and counts their results.
# A script that was started by another adds to that one's count.

if [[ -z ${RANKRUN_TALLY:-} ]]; then
    owns_tally=true
fi
work=$(mktemp -d -t rankrun-steps.XXXXXX)
trap 'rm -rf "$work"' EXIT
# As root, the tests run what is installed here as an ordinary user.
umask 022
chmod 755 "$work"
export RANKRUN_TALLY=${RANKRUN_TALLY:-$work/tally}

tally() { # PASSED FAILED
    echo "$1 $2" >>"$RANKRUN_TALLY"
}

failures_so_far() {
    awk '{ failed += $2 } END { print failed + 0 }' "$RANKRUN_TALLY"
}

step() { # TITLE COMMAND...: shows the command's output only if it fails
    local start=$SECONDS log=$work/step.$BASHPID.log
    if "${@:2}" >"$log" 2>&1; then
        tally 1 0
        echo "ok: $1 ($((SECONDS - start)) s)"
    else
        tally 0 1
        cat "$log"
        echo "FAILED: $1"
        return 1
    fi
}

# For a command that tallies its own results: one that dies first still fails.
counted() { # COMMAND...
    local before
    tally 0 0
    before=$(failures_so_far)
    "$@" || (($(failures_so_far) > before)) || tally 0 1
}

run_unit_tests() { # BUILD_DIR
    local status=0
    VERBOSE=1 make --silent -C "$1" --jobs="$(nproc)" check || status=$?
    find "$1" -name '*.log' ! -name test-suite.log -exec cat {} + |
        awk -F '[:,]' '/^[0-9]+%: Checks:/ { print $3 - $5 - $7, $5 + $7 }' \
            >>"$RANKRUN_TALLY"
    return "$status"
}

run_pytest() {
    local status=0 processes=0
    # Only root can give each process the network that keeps its ports apart.
    # Most tests spend their time waiting, hence more processes than cores.
    ((EUID != 0)) || processes=$(($(nproc) < 2 ? 2 : 5))
    /usr/bin/python3 -m pytest --quiet --numprocesses="$processes" \
        --junit-xml="$work/pytest.xml" "$@" || status=$?
    /usr/bin/python3 tests/count_results.py "$work/pytest.xml" >>"$RANKRUN_TALLY"
    return "$status"
}

finish() {
    if [[ -n ${owns_tally:-} ]]; then
        awk '{ passed += $1; failed += $2 }
             END { print passed + 0, "passed,", failed + 0, "failed" }' "$RANKRUN_TALLY"
    fi
    exit $(($(failures_so_far) > 0))
}
