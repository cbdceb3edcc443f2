#!/bin/bash
# check_layers.sh SOURCE_DIR: checks the rules of the source tree that
# docs/architecture.md describes. "make check" runs it in the build directory,
# since two of the rules are about the object files.
# shellcheck disable=SC2317 # expect_none calls the functions.
set -uo pipefail
export LC_ALL=C
source_dir=$1

# One layer on each line, the lowest first. A folder may include its own headers
# and those of earlier lines. A subfolder that is not listed is in the layer of
# its parent.
LAYERS="
src/util
src/net src/client src/store src/output src/devices src/postmortem
src/slurm
src/wire src/config
src/auth src/health src/collective src/shards src/member src/timeline
src/coordinator src/pmix
src/control
launcher/common src/cmd/rankctl src/cmd/rankrun-pmix src/cmd/rankrun-slurm rendezvousd plugins/spank
src/cmd/rankrun-nvml
launcher/containers
launcher/keeper launcher/services
launcher/check_worker launcher/preload launcher/shard_worker launcher/services/collective
launcher/services/pmi launcher/services/shards launcher/services/stalls launcher/services/xgboost
launcher/services/check launcher/services/debug launcher/services/safeguards launcher/services/shared_values
launcher/rendezvous
launcher/reports
launcher/attempt launcher/slurm
launcher
"
PURE_FOLDERS=(src/coordinator src/member src/collective)
IMPURE_FUNCTIONS='^(ev[a-z]*_|bufferevent_|clock_|timer_|suspend_clock_|channel_|log_|random_)'
IMPURE_FUNCTIONS+='|^(time|gettimeofday|u?sleep|socket|connect|fork|getrandom|rand)$'

in_sources() {
    (cd "$source_dir" && "$@")
}

list_includes_of_higher_layers() {
    in_sources grep -rno --include='*.[ch]' '^#include "[^"]*"' src launcher rendezvousd plugins/spank |
        LAYERS=$LAYERS awk -F'[:"]' '
            function folder_of(path) {
                while (sub("/[^/]*$", "", path))
                    if (path in layer)
                        return path
                return ""
            }
            BEGIN {
                for (i = split(ENVIRON["LAYERS"], lines, "\n"); i > 0; i--)
                    for (j = split(lines[i], folders, " "); j > 0; j--)
                        layer[folders[j]] = i
            }
            {
                from = folder_of($1)
                to = folder_of($4)
                if (from == "" || to == "")
                    print $1 ":" $2 ": this file or " $4 " is in no layer"
                else if (from != to && layer[to] >= layer[from])
                    print $1 ":" $2 ": " to " is not below " from
            }'
}

list_services_that_use_internals() {
    in_sources grep -rn 'include "src/coordinator/internal.h"' src/coordinator/services
}

# Prints "OBJECT: SYMBOL TYPE ..." for the global symbols of these folders.
list_symbols() {
    in_sources find "$@" -name '*.c' | sed 's/c$/o/' | xargs nm -APg
}

list_impure_calls() {
    in_sources grep -rn --include='*.[ch]' '<event2/' "${PURE_FOLDERS[@]}"
    list_symbols "${PURE_FOLDERS[@]}" |
        awk -v impure="$IMPURE_FUNCTIONS" '$3 == "U" && $2 ~ impure { print $1, $2 }'
}

# tsort prints the files of any circle to stderr.
list_circles() {
    {
        list_symbols src/coordinator | awk '
            $3 == "U" { uses[$1 " " $2] }
            $3 != "U" { defined_in[$2] = $1 }
            END {
                for (use in uses) {
                    split(use, words, " ")
                    if (words[2] in defined_in)
                        print words[1], defined_in[words[2]]
                }
            }' | tsort >/dev/null
    } 2>&1
}

status=0
expect_none() { # RULE COMMAND
    local found
    found=$("$2" 2>&1)
    [[ -z $found ]] || {
        printf '%s:\n%s\n' "$1" "$found" >&2
        status=1
    }
}

expect_none "A folder may include only lower layers" list_includes_of_higher_layers
expect_none "A service must use src/coordinator/service.h" list_services_that_use_internals
expect_none "A state machine may use no libevent, clock or socket" list_impure_calls
expect_none "The coordinator's files may not call each other in a circle" list_circles
exit "$status"
