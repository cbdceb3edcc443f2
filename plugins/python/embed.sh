#!/bin/sh
# Usage: embed.sh TABLE FOLDER FILE...
# Prints C that defines TABLE (see embedded.h) from files under FOLDER.
# The files of the package _rankrun_probe become one, which
# _rankrun_probe_bundle.py reads.
set -eu

table=$1
cd "$2"
shift 2

print_entry() { # PATH, with the text on the input
    echo "{\"$1\", (const char *)(const unsigned char[]){"
    od -An -v -tx1 | sed 's/[0-9a-f][0-9a-f]/0x&,/g'
    echo '0}},'
}

echo '#include "launcher/common/embedded.h"'
echo "const struct embedded_file ${table}[] = {"
bundle=
separator=$(printf '\001')
for file; do
    case $file in
    _rankrun_probe/*) bundle=$bundle$file$separator$(cat "$file")$separator ;;
    *) print_entry "$file" <"./$file" ;;
    esac
done
[ -z "$bundle" ] || printf %s "$bundle" | print_entry _rankrun_probe.bundle
echo '{0, 0}};'
