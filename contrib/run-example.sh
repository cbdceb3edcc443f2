#!/bin/bash
# Sets up, builds into build-example/, and trains the example model there.
set -euo pipefail
cd "$(dirname "$0")/.."

torch_env=$(contrib/setup.sh)
contrib/build.sh build-example

cp contrib/examples/{train.py,job.yaml} build-example
cd build-example
export PYTHON_EXEC=${torch_env:-/usr}/bin/python3
exec install/bin/rankrun --config job.yaml
