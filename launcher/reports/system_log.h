/*
 * --syslog. One launcher of a run writes a line of JSON for each bad node and
 * for the verdict, so that an admin can find the nodes that fail for all users.
 */
#ifndef RANKRUN_LAUNCHER_REPORTS_SYSTEM_LOG_H
#define RANKRUN_LAUNCHER_REPORTS_SYSTEM_LOG_H

#include "src/config/plan.h"
#include "src/wire/message.h"

/* Every launcher may call this. It blocks for two seconds at most. */
void system_log_write(const struct plan *plan, const struct run_state *verdict,
                      const struct bad_node_list *bad_nodes);

#endif
