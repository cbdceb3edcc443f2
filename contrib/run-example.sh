#!/bin/bash
# Builds rankrun into build-example/, and trains the example model there on the CPU.
# It first installs what is missing of a compiler, five libraries and PyTorch, and
# needs root only for that. With --dry-run, it only says what it would install.
set -euo pipefail
cd "$(dirname "$0")/.."
source contrib/apt.sh

missing=()
reasons=()

fail() {
    echo "run-example: $*" >&2
    exit 1
}

# The check comes first, since a module or conda may provide what Debian has not.
need() { # PACKAGE REASON CHECK...
    if ! "${@:3}" &>/dev/null && ! is_installed "$1"; then
        missing+=("$1")
        reasons+=("$2")
    fi
}

has_header() {
    # shellcheck disable=SC2086 # As for configure, these hold several words.
    ${CC:-cc} ${CPPFLAGS:-} -E -include "$1" - </dev/null
}

has_pytorch() { # PYTHON
    "$1" -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec("torch"))'
}

# Prints the first Python that has PyTorch, or else Debian's, which will get it.
choose_python() {
    local name
    for name in python python3; do
        if has_pytorch "$name" 2>/dev/null; then
            command -v "$name"
            return
        fi
    done
    echo /usr/bin/python3
}

find_missing() {
    need gcc "compiles rankrun" has_header stddef.h
    need libc6-dev "has the C library's headers" has_header stdio.h
    need make "runs the build" command -v make
    need pkg-config "finds the libraries" command -v pkg-config
    # A release tarball comes with its configure script.
    if [[ ! -x configure || -e .git ]]; then
        need autoconf "makes the configure script" command -v autoreconf
        need automake "makes the Makefile" command -v automake
        need libtool "links the shared library" command -v libtoolize
    fi
    need libevent-dev "is rankrun's event loop" pkg-config --exists libevent_core libevent_extra
    need libyaml-dev "reads the config" pkg-config --exists yaml-0.1
    need libjansson-dev "reads and writes JSON messages" pkg-config --exists jansson
    need nettle-dev "authenticates the launchers" pkg-config --exists nettle
    need uthash-dev "has hash tables and lists" has_header uthash.h
    need python3-torch "trains the model; set PYTHON_EXEC to use a PyTorch of your own" \
        has_pytorch "$PYTHON_EXEC"
}

say_what_is_missing() {
    local i
    if ((${#missing[@]} == 0)); then
        echo "run-example: there is nothing to install; PyTorch is that of $PYTHON_EXEC"
        return
    fi
    echo "run-example: these packages are missing. As root, apt-get will install them"
    echo "and what they depend on:"
    for i in "${!missing[@]}"; do printf '  %-15s %s\n' "${missing[i]}" "${reasons[i]}"; done
}

[[ $# == 0 || $* == --dry-run ]] || fail "usage: run-example.sh [--dry-run]"
[[ -z ${PYTHON_EXEC:-} ]] || has_pytorch "$PYTHON_EXEC" ||
    fail "PYTHON_EXEC is $PYTHON_EXEC, which has no PyTorch; change it or unset it"
# The example runs in another folder, so the path must be absolute.
PYTHON_EXEC=$(realpath --no-symlinks "$(command -v "${PYTHON_EXEC:-}" || choose_python)")
export PYTHON_EXEC

find_missing
say_what_is_missing
[[ $# == 0 ]] || exit 0
if ((${#missing[@]} > 0)); then
    command -v apt-get >/dev/null ||
        fail "this system has no apt-get; install its own packages for these, and try again"
    ((EUID == 0)) || command -v sudo >/dev/null ||
        fail "there is no sudo; ask an admin to run: apt-get install ${missing[*]}"
    apt_install "${missing[@]}"
fi

contrib/build.sh build-example --without-static-file
cp contrib/examples/{train.py,job.yaml} build-example
cd build-example
# The example's four ranks would need four GPUs, so they get none.
CUDA_VISIBLE_DEVICES='' exec install/bin/rankrun --config job.yaml
