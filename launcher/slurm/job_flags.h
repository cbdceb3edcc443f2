/* Whether --checkpoint-signal and --requeue can work here. */
#ifndef LAUNCHER_JOB_FLAGS_H
#define LAUNCHER_JOB_FLAGS_H

#include "config/plan.h"

/* Blocks. If either is given, this also opens job_control.h. */
int job_flags_check(const struct plan *plan, struct error *error);

#endif
