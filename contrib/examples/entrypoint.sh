#!/bin/sh
# A container's entrypoint, the same on a workstation and under Slurm.
# Arguments replace the command in the config file.
#
#   CONFIG   the config file (job.yaml)
#   NPROC    workers on this node, whatever Slurm and the config file say
#
# exec lets the container's signals reach the launcher.
exec rankrun --config "${CONFIG:-job.yaml}" "$@"
