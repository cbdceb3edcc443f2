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

struct findings {
    struct found_run *runs;
    int answers;          /* from places, with or without a run */
    bool refused;         /* by at least one */
    struct error problem; /* the most telling; may be empty */
};

struct survey;

/* The query's text and the token must outlive the survey. */
struct survey *survey_create(struct query query, const char *token);

void survey_add_local_launchers(struct survey *survey);

/* label names the run to ask for, or is "". Blocks to look the host up. */
void survey_add_ports(struct survey *survey, const char *host, const int *ports,
                      int count, const char *label);

/* Waits for the answers, and destroys the survey. */
struct findings survey_finish(struct survey *survey);
void findings_clear(struct findings *findings);

#endif
