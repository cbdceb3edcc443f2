#!/bin/bash
#SBATCH --nodes=2
#SBATCH --time=2
#SBATCH --requeue
#SBATCH --open-mode=append

srun rankrun --checkpoint-signal USR1@1m --requeue tutorial.py \
    --checkpoint long.pt --steps 1000000 --save-every 1000000
