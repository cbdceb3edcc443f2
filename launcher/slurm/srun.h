/* Outside a step, the launcher runs itself through srun. */
#ifndef LAUNCHER_SRUN_H
#define LAUNCHER_SRUN_H

#include "config/plan.h"

/* Keeps a launcher that cannot see its step from calling srun again. */
#define SRUN_CALLED_VARIABLE "SLURM_RANKRUN_CALLED"

/* The command that runs this same launcher on the allocation's nodes. */
struct strv srun_command(const struct plan *plan);

/* Adds this program and its arguments to a command line of srun's. */
void srun_add_launcher(struct strv *argv, const struct plan *plan);

/* Runs that command to its end, and returns the run's exit code. */
int srun_run(const struct plan *plan);

#endif
