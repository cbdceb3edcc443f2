/* What rankctl and the daemon's metrics are told about a run. */
#ifndef RANKRUN_COORDINATOR_STATUS_H
#define RANKRUN_COORDINATOR_STATUS_H

#include "src/coordinator/coordinator.h"

/* Receives the messages that make up an answer. */
struct status_sink {
    void (*send)(const struct message *message, void *arg);
    void *arg;
};

/* What the server knows of a run, and the coordinator does not. */
struct run_label {
    const char *key; /* by which launchers ask for it */
    int64_t age_ms;
    const char *uid; /* of its owner, or NULL */
};

/* The id that the workers see. Under Slurm it may differ from the run's key. */
const char *status_run_id(const struct coordinator *coord, const char *key);

/*
 * The run must not be empty. This also carries out the query's request, which
 * the caller must remove unless it comes from the run's owner. A query may
 * change the coordinator's deadline.
 */
void status_send(struct coordinator *coord, const struct query *query,
                 struct run_label label, struct status_sink sink,
                 int64_t now_ms);

const char *status_identity(const struct coordinator *coord);
enum cause_kind status_cause_kind(const struct coordinator *coord);
const char *status_phase_name(enum phase phase);

#endif
