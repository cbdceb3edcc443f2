/* The way to the coordinator before ranks are out: serve it, or find it. */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_LOCATE_COORDINATOR_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_LOCATE_COORDINATOR_H

#include "launcher/rendezvous/shared_port.h"
#include "src/control/dialer.h"
#include "src/net/endpoint.h"

struct finder;

/* One of them is called, once, and must destroy the finder. */
struct finder_handlers {
    /* success is NULL if this launcher's own porch is the place. */
    void (*found)(const struct dial_success *success, void *arg);
    void (*failed)(enum cause_kind kind, const char *message, void *arg);
    void *arg;
};

/* elsewhere is NULL, or the place to which the planned one has sent us. */
struct finder *finder_start(struct event_base *base, const struct setup *setup,
                            struct porch *porch,
                            const struct endpoint *elsewhere,
                            int64_t patience_ms,
                            struct finder_handlers handlers);
void finder_destroy(struct finder *finder); /* accepts NULL */

#endif
