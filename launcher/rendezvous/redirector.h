/*
 * Keeps dialing the run's endpoint, and tells whoever listens there where the
 * run is now. So a launcher that starts on that node again after a failover
 * joins the run, and does not begin a second one.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_REDIRECTOR_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_REDIRECTOR_H

#include "launcher/common/node_context.h"
#include "src/net/endpoint.h"

struct event_base;
struct redirector;

/* run_at must outlive it, and may change. An empty host means this one. */
struct redirector *redirector_create(struct event_base *base,
                                     const struct node_context *node,
                                     const struct endpoint *run_at);
void redirector_destroy(struct redirector *redirector); /* accepts NULL */

#endif
