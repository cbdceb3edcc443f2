/* Notices a container that hides the variables of the Slurm step around it. */
#ifndef RANKRUN_LAUNCHER_SLURM_HIDDEN_STEP_H
#define RANKRUN_LAUNCHER_SLURM_HIDDEN_STEP_H

#include "src/config/plan.h"

/*
 * Fails if each task of the step would start a run of its own. It reads /proc.
 */
int hidden_step_check(const struct plan *plan, struct error *error);

/* Whether Apptainer, Singularity or Charliecloud has started this process. */
bool runs_in_container(char *const *env);

#endif
