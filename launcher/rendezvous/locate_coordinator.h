/* The way to the coordinator before ranks are out: serve it, or find it. */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_LOCATE_COORDINATOR_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_LOCATE_COORDINATOR_H

#include "launcher/rendezvous/shared_port.h"
#include "src/control/dialer.h"
#include "src/net/endpoint.h"

struct locator;

/* One of them is called, once, and must destroy the finder. */
struct locator_handlers {
    /* success is NULL if this launcher's own porch is the place. */
    void (*found)(const struct dial_success *success, void *arg);
    void (*failed)(enum cause_kind kind, const char *message, void *arg);
    void *arg;
};

/* elsewhere is NULL, or the place to which the planned one has sent us. */
struct locator *locator_start(struct event_base *base,
                              const struct node_context *node,
                              struct shared_port *shared_port,
                              const struct endpoint *redirected_to,
                              int64_t timeout_ms,
                              struct locator_handlers handlers);
void locator_destroy(struct locator *locator); /* accepts NULL */

#endif
