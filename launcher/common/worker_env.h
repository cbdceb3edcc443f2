/* The variables that torchrun gives its workers. */
#ifndef RANKRUN_LAUNCHER_COMMON_WORKER_ENV_H
#define RANKRUN_LAUNCHER_COMMON_WORKER_ENV_H

#include "launcher/common/node_context.h"
#include "src/wire/message.h"

/* How an attempt's workers reach the other ranks. */
struct worker_network {
    const char *master_addr;
    const char *gloo_interface; /* NULL leaves the choice to gloo */
};

/* Returns the variables that are the same for every worker and attempt. */
struct strv worker_env_shared(const struct plan *plan, int local_world_size);

/* Returns all variables of one worker. index counts this launcher's workers. */
struct strv worker_env_build(const struct node_context *node,
                             const struct run_state *run, int index,
                             const char *error_file,
                             const struct worker_network *network);

#endif
