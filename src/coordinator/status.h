/* What rankctl is told about a run. */
#ifndef RANKRUN_COORDINATOR_STATUS_H
#define RANKRUN_COORDINATOR_STATUS_H

#include "src/coordinator/coordinator.h"

/* As the workers see it. Under Slurm it may differ from the run's key. */
const char *status_run_id(const struct coordinator *coord, const char *key);

struct status_request {
    const char *key;
    int64_t age_ms;
    int64_t now_ms;
    bool members;
    bool stacks;     /* after stalls_request_stacks */
    const char *uid; /* or NULL */
    void (*send)(const struct message *message, void *arg);
    void *arg;
};

/* The run must not be empty. */
void status_send(const struct coordinator *coord,
                 const struct status_request *request);

enum cause_kind status_cause_kind(const struct coordinator *coord);
const char *status_phase_name(enum phase phase);

#endif
