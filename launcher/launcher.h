#ifndef RANKRUN_LAUNCHER_LAUNCHER_H
#define RANKRUN_LAUNCHER_LAUNCHER_H

#include "launcher/common/node_context.h"

/*
 * Joins the run and sees it through. Returns the exit status. plan is setup's
 * own, in which the coordinator may change this launcher's share of the
 * workers.
 */
int launcher_run(const struct node_context *node, struct plan *plan,
                 const char *log_folder);

#endif
