/* Outside a step, the launcher runs itself through srun. */
#ifndef RANKRUN_LAUNCHER_SLURM_SRUN_H
#define RANKRUN_LAUNCHER_SLURM_SRUN_H

#include "src/config/env_names.h"
#include "src/config/plan.h"

/* Returns the command that runs this launcher on the allocation's nodes. */
struct strv srun_command(const struct plan *plan);

/* Adds this program and its arguments to a command line of srun's. */
void srun_add_launcher(struct strv *argv, const struct plan *plan);

/* Runs that command to its end, and returns the run's exit code. */
int srun_run(const struct plan *plan);

#endif
