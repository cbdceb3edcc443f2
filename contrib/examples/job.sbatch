#!/bin/bash
# Submit from this folder: sbatch job.sbatch [SCRIPT [ARGUMENT...]]
#SBATCH --job-name=rankrun-example
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --mem=128G

# With pyxis, add --container-image. Without a container,
# `srun rankrun --config job.yaml` does the same.
srun ./entrypoint.sh "$@"
