/* --dry-run, which shows what a launch would do and starts nothing. */
#ifndef RANKRUN_LAUNCHER_DRY_RUN_H
#define RANKRUN_LAUNCHER_DRY_RUN_H

#include "src/auth/handshake.h"
#include "src/config/plan.h"

/*
 * Prints each value of the plan and where it came from, on stdout. policy is
 * NULL unless this process would start the workers.
 */
void dry_run_print(const struct plan *plan, const struct auth_policy *policy);

#endif
