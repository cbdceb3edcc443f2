/* rankctl debug: a pdb prompt in a rank that waits at a breakpoint(). */
#ifndef RANKRUN_CMD_RANKCTL_DEBUG_H
#define RANKRUN_CMD_RANKCTL_DEBUG_H

#include "src/cmd/rankctl/arguments.h"
#include "src/cmd/rankctl/query.h"

/* Returns the run's ranks that are at a breakpoint, as in "0-1,3", or "". */
char *debug_list_ranks(const struct found_run *run);

/* The runs must have their members. Returns the exit code. */
int debug_attach(const struct arguments *arguments,
                 const struct found_run *runs);

#endif
