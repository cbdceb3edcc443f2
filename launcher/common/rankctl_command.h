/* The rankctl commands that rankrun tells its user to run. */
#ifndef RANKRUN_LAUNCHER_COMMON_RANKCTL_COMMAND_H
#define RANKRUN_LAUNCHER_COMMON_RANKCTL_COMMAND_H

#include "src/config/plan.h"

/* Each returns a text such as "run: rankctl restart --job 55.0". */
char *advise_restart(const struct plan *plan);
char *advise_debug(const struct plan *plan, int rank);

#endif
