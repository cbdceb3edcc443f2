#!/bin/sh
# Usage: embed.sh TABLE FOLDER FILE...
# Prints C that defines TABLE (see embedded.h) from files under FOLDER.
set -eu

table=$1
cd "$2"
shift 2

echo '#include "launcher/common/embedded.h"'
echo "const struct embedded_file ${table}[] = {"
for file; do
    bytes=$(od -An -v -tx1 "$file")
    echo "{\"$file\", (const char *)(const unsigned char[]){"
    echo "$bytes" | sed 's/[0-9a-f][0-9a-f]/0x&,/g'
    echo '0}},'
done
echo '{0, 0}};'
