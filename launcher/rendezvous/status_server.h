/*
 * Where rankctl asks a launcher about its run: a beacon on this host and, under
 * Slurm, one of the step's ports. Questions are passed on to the coordinator.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_STATUS_SERVER_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_STATUS_SERVER_H

#include "launcher/common/node_context.h"

struct desk;
struct event_base;

/* ask fails while the coordinator is out of reach. */
struct desk *desk_create(struct event_base *base, const struct setup *setup,
                         bool (*ask)(const struct message *query, void *arg),
                         void *arg);
void desk_destroy(struct desk *desk);

void desk_run_started(struct desk *desk);

/* Takes a part of an answer, or NULL if the connection has gone. */
void desk_relay(const struct message *message, void *desk);

#endif
