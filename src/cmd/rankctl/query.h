/* Asks several places for status at once, and gathers the runs that answer. */
#ifndef RANKRUN_CMD_RANKCTL_QUERY_H
#define RANKRUN_CMD_RANKCTL_QUERY_H

#include "src/util/error.h"
#include "src/wire/message.h"

struct found_run {
    struct message status; /* a MESSAGE_RUN_STATUS */
    struct message
        *members; /* or groups of stacks, where they were asked for */

    size_t count;
    struct found_run *next;
};

struct query_result {
    struct found_run *runs;
    int answers;          /* from places, with or without a run */
    bool refused;         /* by at least one */
    struct error problem; /* the most telling; may be empty */
};

struct status_query;

/* The query's text and the token must outlive the survey. */
struct status_query *query_create(struct query request, const char *token);

void query_add_local_launchers(struct status_query *query);

/* label names the run to ask for, or is "". Blocks to look the host up. */
void query_add_ports(struct status_query *query, const char *host,
                     const int *ports, int count, const char *label);

/* Waits for the answers, and destroys the survey. */
struct query_result query_finish(struct status_query *query);
void query_result_clear(struct query_result *result);

#endif
