/* What the health checks have found on a node, and a run's bad nodes. */
#ifndef RANKRUN_WIRE_HEALTH_MESSAGE_H
#define RANKRUN_WIRE_HEALTH_MESSAGE_H

#include <jansson.h>
#include <stdbool.h>

#include "src/wire/lists.h"

/* These two keep a list of bad nodes within the size of one message. */
#define MAX_BAD_NODES 100
#define FINDING_MAX_BYTES 400

/* What is wrong with a node. These numbers go over the wire. */
enum node_fault {
    NODE_FAULT_NONE,
    /* The findings of the health checks, the most telling first. */
    NODE_FAULT_GPU,
    NODE_FAULT_INFINIBAND,
    NODE_FAULT_HEALTH_CHECK,
    NODE_FAULT_FOLDER,
    NODE_FAULT_NETWORK, /* only --check finds this */
    /* The coordinator finds the rest. */
    NODE_FAULT_LOST,
    NODE_FAULT_CANNOT_START,
    NODE_FAULT_FAILURES,
    NODE_FAULT_STRAGGLER,
    NODE_FAULT_SHARDS,
    NODE_FAULT_COUNT,
};

/* What has been done about a bad node. These numbers go over the wire. */
enum node_action {
    NODE_WARNED,    /* it has kept its ranks */
    NODE_SET_ASIDE, /* it is still a member, but gets no work */
    NODE_REMOVED,   /* it is lost, and the run has gone on without it */
    NODE_ENDED_RUN,
    NODE_EXCLUDED, /* the job has been requeued, with it in ExcNodeList */
    NODE_ACTION_COUNT,
};

/* The result of a launcher's latest checks. What is not known is NULL. */
struct node_health {
    bool has_result;
    int64_t round; /* see health_round in struct run_state */
    int fault;     /* that of the first finding */
    const char *finding;
    const char *program_xid; /* an Xid of this attempt that blames no GPU */
    /* The coordinator compares these two between the nodes. */
    const char *driver;
    const char *ports;
};

struct bad_node {
    const char *node;
    int fault;
    const char *reason;
    int action;
    int attempt; /* in or before which it was last found to be bad */
};

/* It has one entry for each fault of each node, the oldest first. */
struct bad_node_list LIST_OF(struct bad_node);

/* The coordinator sends its whole list. A member may add to that list. */
struct bad_nodes_message {
    struct bad_node_list list;
};

/* The names are those of the report. */
const char *node_fault_name(enum node_fault fault);
const char *node_action_name(enum node_action action);

/* A full or silent folder may be the job's own doing, so it does not count. */
bool node_fault_is_hardware(enum node_fault fault);

/* Whether the node is surely at fault, and not perhaps the work that it had. */
bool node_fault_is_certain(enum node_fault fault);

/* Replaces a node_health that owns its strings by a copy of another. */
void node_health_replace(struct node_health *kept,
                         const struct node_health *fresh);
void node_health_clear(struct node_health *kept);

const struct bad_node *bad_nodes_find(const struct bad_node_list *list,
                                      const char *node, enum node_fault fault);

/*
 * Copies the entry into a list that owns its entries, in the place of any for
 * the same node and fault. Returns whether the list has changed. A full list
 * takes no new entry.
 */
bool bad_nodes_put(struct bad_node_list *list, struct bad_node entry);
void bad_nodes_clear(struct bad_node_list *list);

/* These give the JSON of the report, of rankctl, of events and of the syslog.
 */
json_t *bad_node_describe(const struct bad_node *entry);
json_t *bad_nodes_describe(const struct bad_node_list *list);

#endif
