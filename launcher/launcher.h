/* The launcher's event loop, from joining the run to the verdict. */
#ifndef RANKRUN_LAUNCHER_LAUNCHER_H
#define RANKRUN_LAUNCHER_LAUNCHER_H

#include "launcher/common/node_context.h"

/*
 * Joins the run, and returns the exit status when it is over. plan is the same
 * as node->plan. It is writable because the coordinator may change this
 * launcher's share of the workers.
 */
int launcher_run(const struct node_context *node, struct plan *plan,
                 const char *log_folder);

#endif
