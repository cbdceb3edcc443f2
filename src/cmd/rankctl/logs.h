/* rankctl logs: prints what one rank wrote, on whichever nodes it ran. */
#ifndef RANKRUN_CMD_RANKCTL_LOGS_H
#define RANKRUN_CMD_RANKCTL_LOGS_H

#include "src/cmd/rankctl/arguments.h"

/* Returns the exit code. */
int logs_print(const struct arguments *arguments);

#endif
