#!/bin/bash
# container.sh COMMAND...: runs it with only the variables of Slurm's that a
# container is usually given, and with no way to ask Slurm for the others.
for name in "${!SLURM@}"; do
    case ${name#SLURM_} in
    JOB_ID | NNODES | JOB_NUM_NODES | NODEID | GPUS_ON_NODE | GPUS_PER_NODE) ;;
    LAUNCH_NODE_IPADDR | SRUN_COMM_HOST) ;;
    *) unset "$name" ;;
    esac
done
exec "$@"
