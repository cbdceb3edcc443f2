/*
 * A step's side of its connections to the parent, which is the rankrun that
 * called srun. parent_server.h has the other side.
 */
#ifndef RANKRUN_LAUNCHER_SLURM_PARENT_LINK_H
#define RANKRUN_LAUNCHER_SLURM_PARENT_LINK_H

#include "src/config/env_names.h"
#include "src/config/plan.h"
#include "src/net/endpoint.h"
#include "src/wire/message.h"

/* The handshake with the parent uses this in place of a run id. */
#define PARENT_RUN_KEY "parent of a step"

struct event_base;
struct parent_link;

struct parent_address {
    struct endpoint endpoint;
    char token[STEP_TOKEN_SIZE];
};

/* Fails if no rankrun has called srun for this launcher. */
bool parent_find(const struct plan *plan, struct parent_address *address);

/*
 * Connects to the parent, to receive the signals that it relays. Returns NULL
 * if there is no parent.
 */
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
void parent_send_verdict(const struct plan *plan,
                         const struct run_state *verdict);

#endif
