/*
 * Finds the coordinator for a launcher that has no ranks yet. As plan->hosting
 * says, the launcher starts a coordinator on its own port, dials the endpoint,
 * or tries both until one succeeds.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_LOCATE_COORDINATOR_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_LOCATE_COORDINATOR_H

#include "launcher/rendezvous/shared_port.h"
#include "src/control/dialer.h"
#include "src/net/endpoint.h"

struct locator;

/* Exactly one of these is called, and must destroy the locator. */
struct locator_handlers {
    /* success is NULL if this launcher runs the coordinator itself. */
    void (*found)(const struct dial_success *success, void *arg);
    void (*failed)(enum cause_kind kind, const char *message, void *arg);
    void *arg;
};

/* redirected_to is NULL, or the endpoint to dial in place of the plan's. */
struct locator *locator_start(struct event_base *base,
                              const struct node_context *node,
                              struct shared_port *shared_port,
                              const struct endpoint *redirected_to,
                              int64_t timeout_ms,
                              struct locator_handlers handlers);
void locator_destroy(struct locator *locator); /* accepts NULL */

#endif
