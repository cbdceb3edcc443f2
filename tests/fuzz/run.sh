#!/bin/bash
# run.sh DIR [SECONDS [TARGET...]]: builds the fuzzer in DIR and runs each target.
# What it learns stays in DIR/corpus, and what it finds in DIR/finds.
set -euo pipefail

here=$(realpath "$(dirname "$0")")
dir=$(realpath -m "${1:?usage: run.sh DIR [SECONDS [TARGET...]]}")
seconds=${2:-600}
targets=("${@:3}")
((${#targets[@]})) || mapfile -t targets < <(ls "$here/corpus")

mkdir -p "$dir/build" "$dir/finds"
cd "$dir/build"
source_dir=$("$here/../../contrib/pristine-source.sh" "$dir")
"$source_dir/configure" --quiet CC=clang \
    CFLAGS="-g -O1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"
make --silent --jobs="$(nproc)" tests/fuzz/fuzzer

status=0
for target in "${targets[@]}"; do
    mkdir -p "$dir/corpus/$target"
    if FUZZ_TARGET=$target tests/fuzz/fuzzer -max_total_time="$seconds" -max_len=8192 \
        -timeout=30 -artifact_prefix="$dir/finds/$target-" \
        "$dir/corpus/$target" "$here/corpus/$target" 2>"$dir/$target.log"; then
        echo "$target: $(grep DONE "$dir/$target.log")"
    else
        echo "$target FAILED: see $dir/$target.log"
        status=1
    fi
done
exit "$status"
