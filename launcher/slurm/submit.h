/* --submit: runs this command line as a batch job. */
#ifndef RANKRUN_LAUNCHER_SLURM_SUBMIT_H
#define RANKRUN_LAUNCHER_SLURM_SUBMIT_H

#include "src/config/plan.h"

/*
 * Prints the job's id, or under --dry-run its script. Returns the exit code.
 */
int submit_run(const struct plan *plan);

#endif
