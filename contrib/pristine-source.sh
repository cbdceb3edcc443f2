#!/bin/bash
# pristine-source.sh DIR: prints a source folder that has a configure script and
# no build in it, which is what a build in another folder needs. That is this
# source itself, unless someone has run ./configure here. Then it is a cleaned
# copy in DIR/source-copy, so that their build stays as it is.
set -euo pipefail

source_dir=$(realpath "$(dirname "$0")/..")
copy=$(realpath -m "${1:?usage: pristine-source.sh DIR}")/source-copy

# tar keeps the files' times, so a second build compiles only what has changed.
copy_source() {
    local entry entries=()
    for entry in "$source_dir"/* "$source_dir"/.clang-*; do
        # The names build* are for builds, apart from Automake's own folder.
        if [[ -e $entry && (${entry##*/} != build* || ${entry##*/} == build-aux) ]]; then
            entries+=("${entry##*/}")
        fi
    done
    rm -rf "$copy"
    mkdir -p "$copy"
    # tar exits 1 if a folder changes while it is read, as one that holds DIR does.
    { tar -C "$source_dir" --format=posix --exclude=source-copy -c "${entries[@]}" ||
        (($? == 1)); } | tar -C "$copy" --no-same-owner -x
}

# The Makefile that made the build knows its files, so it must not be remade.
clean_copy() (
    cd "$copy"
    [[ -f Makefile ]] || ./config.status --quiet
    make --silent --old-file=Makefile distclean >/dev/null
)

if [[ -e $source_dir/config.status || -e $source_dir/Makefile ]]; then
    echo "$source_dir has a build in it, so this one uses a copy in $copy" >&2
    copy_source
    clean_copy
    source_dir=$copy
fi
[[ -x $source_dir/configure ]] || autoreconf --install "$source_dir" >&2
echo "$source_dir"
