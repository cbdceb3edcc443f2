/*
 * After a takeover, keeps calling the run's first endpoint, so that a launcher
 * which starts there joins the run and does not begin a second one.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_REDIRECTOR_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_REDIRECTOR_H

#include "launcher/common/node_context.h"

struct event_base;
struct redirector;

/* port is where the run is now, on this host. */
struct redirector *redirector_create(struct event_base *base,
                                     const struct node_context *node, int port);
void redirector_destroy(struct redirector *redirector); /* accepts NULL */

#endif
