/*
 * Variables that one rankrun process sets for another. They are named here
 * because the code that sets them and the code that hides them from the workers
 * are in different layers.
 */
#ifndef RANKRUN_CONFIG_ENV_NAMES_H
#define RANKRUN_CONFIG_ENV_NAMES_H

/* Keeps a launcher that cannot see its step from calling srun again. */
#define SRUN_CALLED_VARIABLE "SLURM_RANKRUN_CALLED"

/*
 * The parent's port on srun's host, and its token. That is the step's token
 * too, unless the SPANK plugin replaces the step's.
 */
#define PARENT_PORT_VARIABLE "SLURM_RANKRUN_PARENT_PORT"
#define PARENT_TOKEN_VARIABLE "SLURM_RANKRUN_PARENT_TOKEN"

#endif
