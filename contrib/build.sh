#!/bin/bash
# build.sh DIR [CONFIGURE_FLAG...]: builds in DIR/build, installs in DIR/install.
set -euo pipefail

source_dir=$(realpath "$(dirname "$0")/..")
dir=$(realpath -m "${1:?usage: build.sh DIR [CONFIGURE_FLAG...]}")
shift

[[ -x $source_dir/configure ]] || autoreconf --install "$source_dir"
mkdir -p "$dir/build"
cd "$dir/build"
"$source_dir/configure" --quiet --prefix="$dir/install" "$@"
make --silent --jobs="$(nproc)"
make --silent install >/dev/null
