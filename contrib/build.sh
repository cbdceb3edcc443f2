#!/bin/bash
# build.sh DIR [CONFIGURE_FLAG...]: builds in DIR/build, installs in DIR/install.
set -euo pipefail

dir=$(realpath -m "${1:?usage: build.sh DIR [CONFIGURE_FLAG...]}")
shift

source_dir=$("$(dirname "$0")/pristine-source.sh" "$dir")
mkdir -p "$dir/build"
cd "$dir/build"
"$source_dir/configure" --quiet --prefix="$dir/install" "$@"
make --silent --jobs="$(nproc)"
make --silent install >/dev/null
