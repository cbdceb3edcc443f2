/*
 * Where rankctl asks a launcher about its run: a beacon on this host and, under
 * Slurm, one of the step's ports. Questions are passed on to the coordinator.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_STATUS_SERVER_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_STATUS_SERVER_H

#include "launcher/common/node_context.h"

struct status_server;
struct event_base;

/* ask fails while the coordinator is out of reach. */
struct status_server *
status_server_create(struct event_base *base, const struct node_context *node,
                     bool (*ask)(const struct message *query, void *arg),
                     void *arg);
void status_server_destroy(struct status_server *status_server);

void status_server_run_started(struct status_server *status_server);

/* Takes a part of an answer, or NULL if the connection has gone. */
void status_server_relay(const struct message *message, void *status_server);

#endif
