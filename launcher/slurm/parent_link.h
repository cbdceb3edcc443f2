/*
 * A step's side of its connections to the parent, which is the rankrun that
 * called srun. parent_server.h has the other side.
 */
#ifndef LAUNCHER_PARENT_LINK_H
#define LAUNCHER_PARENT_LINK_H

#include "config/plan.h"
#include "net/endpoint.h"
#include "wire/message.h"

/*
 * The parent's port on srun's host, and its token. That is the step's token
 * too, unless the SPANK plugin replaces the step's.
 */
#define PARENT_PORT_VARIABLE "SLURM_RANKRUN_PARENT_PORT"
#define PARENT_TOKEN_VARIABLE "SLURM_RANKRUN_PARENT_TOKEN"
/* What stands for the run id in the handshake. */
#define PARENT_RUN_KEY "parent of a step"

struct event_base;
struct parent_link;

struct parent_address {
    struct endpoint endpoint;
    char token[STEP_TOKEN_SIZE];
};

/* Fails if no rankrun has called srun for this launcher. */
bool parent_find(const struct plan *plan, struct parent_address *address);

/* Receives the signals that the parent relays. NULL if there is no parent. */
struct parent_link *
parent_link_create(struct event_base *base, const struct plan *plan,
                   void (*signalled)(struct relayed_signal signal, void *arg),
                   void *arg);

/* Both accept NULL. */
void parent_link_destroy(struct parent_link *link);
bool parent_link_is_connected(const struct parent_link *link);

/*
 * Blocks, on a connection of its own, until the parent has answered. A problem
 * in the answer becomes the error. answer may be NULL.
 */
int parent_ask(const struct parent_address *address,
               const struct message *request, struct job_answer *answer,
               struct error *error);

/* Blocks for a few seconds at most. Does nothing if there is no parent. */
void parent_tell_verdict(const struct plan *plan, const struct order *verdict);

#endif
