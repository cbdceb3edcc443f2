/*
 * Answers rankctl's queries by passing them on to the coordinator. rankctl
 * finds this server through a Unix socket on the same host (net/discovery.h)
 * or, under Slurm, at one of the step's ports.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_STATUS_SERVER_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_STATUS_SERVER_H

#include "launcher/common/node_context.h"

struct status_server;
struct event_base;

/* ask sends a query, and returns false while there is no coordinator. */
struct status_server *
status_server_create(struct event_base *base, const struct node_context *node,
                     bool (*ask)(const struct message *query, void *arg),
                     void *arg);
void status_server_destroy(struct status_server *status_server);

void status_server_run_started(struct status_server *status_server,
                               int store_port);

/* Passes on one part of an answer. NULL says that the connection has closed. */
void status_server_relay(const struct message *message, void *status_server);

#endif
