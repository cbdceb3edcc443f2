#ifndef LAUNCHER_DRY_RUN_H
#define LAUNCHER_DRY_RUN_H

#include "config/plan.h"

/* Prints each value of the plan and where it came from, on stdout. */
void dry_run_print(const struct plan *plan);

#endif
