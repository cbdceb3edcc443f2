#!/bin/bash
# run.sh [PYTEST_ARGUMENT...]: builds rankrun and tests it on this machine's NVIDIA
# GPUs. The python3 on PATH must have pytest and PyTorch with CUDA. Needs no root.
set -euo pipefail
cd "$(dirname "$0")/../.."

python3 -c 'import pytest, sys, torch
sys.exit(0 if torch.cuda.is_available() else f"The PyTorch of {sys.executable} finds no GPU.")'

work=$(mktemp -d -t rankrun-gpu.XXXXXX)
trap 'rm -rf "$work"' EXIT
contrib/build.sh "$work" --with-hwloc --without-slurm --without-static-file

# With CI=true, the tests that need a second GPU would fail instead of skipping.
CI='' RANKRUN_NO_ISOLATION=1 RANKRUN_PREFIX=$work/install \
    python3 -m pytest --override-ini=testpaths=tests/gpu "$@"
