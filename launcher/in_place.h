/*
 * A rankrun that a worker has started runs its command in that worker's place.
 */
#ifndef RANKRUN_LAUNCHER_IN_PLACE_H
#define RANKRUN_LAUNCHER_IN_PLACE_H

#include "src/config/plan.h"

/* Returns only if the command cannot be run, with the exit code. */
int in_place_run(const struct plan *plan);

#endif
