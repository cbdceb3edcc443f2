/*
 * What a launch needs from this machine, gathered and checked before it starts.
 */
#ifndef RANKRUN_LAUNCHER_COMMON_NODE_CONTEXT_H
#define RANKRUN_LAUNCHER_COMMON_NODE_CONTEXT_H

#include <sched.h>
#include <sys/resource.h>

#include "launcher/common/authentication.h"
#include "src/config/plan.h"
#include "src/net/interface.h"

struct node_context {
    const struct plan *plan;
    const char *name;        /* this node's name, for people */
    char *program;           /* the first word of each worker's command */
    char *accelerate_config; /* the absolute path of --config, if it is one */
    struct authentication auth;
    struct interface interface; /* from --interface; else it has no name */
    cpu_set_t *cpus;            /* by device index, or NULL */
    int cpu_set_count;
    bool serves_store;
    int64_t started_ms;
    struct rlimit file_limit; /* from before the launcher raised it */
};

/*
 * This also prints warnings about the node. Whether it fails or not, the
 * context needs node_context_clear.
 */
int node_context_gather(struct node_context *node, const struct plan *plan,
                        struct error *error);
void node_context_clear(struct node_context *node);

#endif
