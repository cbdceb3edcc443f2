#!/bin/bash
# submit.sh NAME SBATCH_ARGUMENTS...: runs a batch job to its end, then prints
# its output and exits as it did. sbatch --wait polls too slowly for tests.
set -eu
name=$1
shift
job=$(sbatch --parsable --output="$name.%j.out" --error="$name.%j.err" "$@")
job=${job%%;*}
while [[ -n $(squeue --noheader --jobs="$job") ]]; do sleep 0.1; done
cat "$name".*.out
cat "$name".*.err >&2
[[ $(scontrol show job "$job") =~ \ ExitCode=([0-9]+):([0-9]+) ]]
exit $((BASH_REMATCH[2] ? 128 + BASH_REMATCH[2] : BASH_REMATCH[1]))
