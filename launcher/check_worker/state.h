/* What the files of the check worker share. */
#ifndef RANKRUN_LAUNCHER_CHECK_WORKER_STATE_H
#define RANKRUN_LAUNCHER_CHECK_WORKER_STATE_H

#include <jansson.h>

#include "launcher/check_worker/pytorch.h"
#include "src/net/address.h"
#include "src/wire/health_message.h"

struct checked_node {
    json_t *facts; /* as describe_own_node in main.c has them */
    const char *name;
    union address address; /* with the port that only accepts connections */
    enum node_fault fault; /* the first */
    struct strv findings;
    bool is_cut_off;  /* it is to blame for connections that cannot be made */
    int failed_tests; /* of its pairs */
    double best_rate; /* in bytes a second, or 0 */
};

struct check_state {
    int rank, count;
    struct checked_node *nodes; /* by rank */
    struct pytorch pytorch;
    const char *method; /* nccl, gloo or tcp */
};

/* state.c */

/* Takes over the value, and returns all ranks' as an array, or exits. */
json_t *check_all_gather(json_t *value);

/* Returns a text from the node's facts, or NULL. */
const char *check_fact(const struct checked_node *node, const char *key);

/* Returns what pytorch_count_gpus has given on that node. */
int check_torch_gpus(const struct checked_node *node);

void check_add_finding(struct checked_node *node, enum node_fault fault,
                       const char *format, ...) PRINTF_LIKE(3);

/* Tells our launcher, for the run's list of bad nodes. */
void check_report_bad_node(const struct checked_node *node);

/* pairs.c. Every rank must call both. */
void pairs_test_connections(struct check_state *state);
void pairs_test_rates(struct check_state *state);

/* results.c. expected lists the nodes that should have joined, or is "". */
void results_report(struct check_state *state, const char *expected);

#endif
