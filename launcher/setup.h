/*
 * What a launch needs from this machine, gathered and checked before it starts.
 */
#ifndef LAUNCHER_SETUP_H
#define LAUNCHER_SETUP_H

#include <sched.h>
#include <sys/resource.h>

#include "auth/handshake.h"
#include "config/plan.h"
#include "net/interface.h"

struct setup {
    const struct plan *plan;
    const char *node; /* this node's name, for people */
    char *token;      /* or NULL */
    char *program;    /* the first word of each worker's command */
    struct applicant applicant;
    struct gate gate;           /* for the coordinator, should it be ours */
    struct interface interface; /* from --interface; else it has no name */
    cpu_set_t *cpus;            /* by device index, or NULL */
    int cpu_set_count;
    bool serves_store;
    int64_t started_ms;
    struct rlimit file_limit; /* as we found it */
};

/* Prints the warnings. Whether it fails or not, it needs setup_clear. */
int setup_gather(struct setup *setup, const struct plan *plan,
                 struct error *error);
void setup_clear(struct setup *setup);

/* The user's token, else the step's, else NULL. */
int setup_load_token(const struct plan *plan, char **token,
                     struct error *error);

#endif
