/* Outside a step, the launcher runs itself through srun. */
#ifndef LAUNCHER_SRUN_H
#define LAUNCHER_SRUN_H

#include "config/plan.h"

/* Keeps a launcher that cannot see its step from calling srun again. */
#define SRUN_CALLED_VARIABLE "SLURM_RANKRUN_CALLED"

/* The command that runs this same launcher on the allocation's nodes. */
struct strv srun_command(const struct plan *plan);

/*
 * Becomes srun, unless the run can lose a node. Else returns the exit status.
 */
int srun_exec(const struct plan *plan);

#endif
