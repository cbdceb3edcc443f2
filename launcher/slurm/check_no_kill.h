/*
 * Slurm does not tell whether a job has --no-kill, so this reads what can be
 * read: the batch script's directives and sbatch's variable.
 */
#ifndef RANKRUN_LAUNCHER_SLURM_CHECK_NO_KILL_H
#define RANKRUN_LAUNCHER_SLURM_CHECK_NO_KILL_H

#include "src/config/plan.h"

/* This blocks. It prints nothing if there is no script, as under salloc. */
void check_no_kill_and_warn(const struct plan *plan);

#endif
