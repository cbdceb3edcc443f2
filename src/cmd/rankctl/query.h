/*
 * Sends one query to several launchers or daemons at once, and collects the
 * runs in their answers.
 */
#ifndef RANKRUN_CMD_RANKCTL_QUERY_H
#define RANKRUN_CMD_RANKCTL_QUERY_H

#include "src/util/error.h"
#include "src/wire/message.h"

struct found_run {
    struct message status; /* a MESSAGE_RUN_STATUS */
    /* Each is a MESSAGE_MEMBER_STATUS, or for stacks a MESSAGE_STACK_GROUP. */
    struct message *members;
    size_t count;
    struct found_run *next;
};

struct query_result {
    struct found_run *runs;
    int answers;          /* peers that answered, even with no run */
    bool refused;         /* at least one peer refused us */
    struct error problem; /* a refusal, or else the last error; may be empty */
};

struct status_query;

/* The request's strings and the token must last until query_finish. */
struct status_query *query_create(struct query request, const char *token);

void query_add_local_launchers(struct status_query *query);

/* label names the run to ask for, or is "". This blocks to resolve the host. */
void query_add_ports(struct status_query *query, const char *host,
                     const int *ports, int count, const char *label);

/* Waits for the answers, and frees the query. */
struct query_result query_finish(struct status_query *query);
void query_result_clear(struct query_result *result);

#endif
