#ifndef LAUNCHER_DRY_RUN_H
#define LAUNCHER_DRY_RUN_H

#include "auth/handshake.h"
#include "config/plan.h"

/*
 * Prints each value of the plan and where it came from, on stdout. gate is NULL
 * unless this process would start the workers.
 */
void dry_run_print(const struct plan *plan, const struct gate *gate);

#endif
