/* Checks that --checkpoint-signal and --requeue can work here. */
#ifndef RANKRUN_LAUNCHER_SLURM_JOB_FLAGS_H
#define RANKRUN_LAUNCHER_SLURM_JOB_FLAGS_H

#include "src/config/plan.h"

/* This blocks. If either flag is given, it also calls job_control_open. */
int job_flags_check(struct plan *plan, struct error *error);

#endif
