/* The commands that a worker runs: barrier, allgather, broadcast, progress. */
#ifndef RANKRUN_CMD_RANKCTL_WORKER_COMMANDS_H
#define RANKRUN_CMD_RANKCTL_WORKER_COMMANDS_H

#include <stdbool.h>

bool worker_command_exists(const char *name);

/* words[0] is the command. Returns the exit status. */
int worker_command_run(char **args);

#endif
