/* Whether --checkpoint-signal and --requeue can work here. */
#ifndef RANKRUN_LAUNCHER_SLURM_JOB_FLAGS_H
#define RANKRUN_LAUNCHER_SLURM_JOB_FLAGS_H

#include "src/config/plan.h"

/* Blocks. If either is given, this also opens job_control.h. */
int job_flags_check(const struct plan *plan, struct error *error);

#endif
