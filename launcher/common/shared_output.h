/* Finds out with which other launchers this one shares its stderr. */
#ifndef RANKRUN_LAUNCHER_COMMON_SHARED_OUTPUT_H
#define RANKRUN_LAUNCHER_COMMON_SHARED_OUTPUT_H

#include "src/config/plan.h"

/*
 * Whether this launcher is one of several tasks of a Slurm step. Those usually
 * share srun's stderr, so only one of them prints the lines about the run.
 */
bool output_may_be_shared(const struct plan *plan);

/* Returns an id that is equal for launchers with one stderr, or NULL. */
char *output_identify(const struct plan *plan);

#endif
