/* --requeue, for a run that bad or lost nodes have ended. */
#ifndef RANKRUN_LAUNCHER_SLURM_BAD_NODE_REQUEUE_H
#define RANKRUN_LAUNCHER_SLURM_BAD_NODE_REQUEUE_H

#include "src/config/plan.h"
#include "src/wire/message.h"

/*
 * Every launcher calls this, and one of them acts. That one adds the nodes that
 * Slurm now excludes to the list. This blocks, and Slurm answers by ending the
 * job.
 */
void bad_node_requeue(const struct plan *plan, const struct run_state *verdict,
                      const struct bad_node_list *bad_nodes,
                      struct strv *excluded);

#endif
