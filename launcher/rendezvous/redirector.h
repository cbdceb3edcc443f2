/*
 * After a takeover, the new coordinator keeps dialing the run's first endpoint,
 * and tells whoever listens there where the run is now. So a launcher that
 * starts on that node again joins the run, and does not begin a second one.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_REDIRECTOR_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_REDIRECTOR_H

#include "launcher/common/node_context.h"

struct event_base;
struct redirector;

/* port is the new coordinator's, on this host. */
struct redirector *redirector_create(struct event_base *base,
                                     const struct node_context *node, int port);
void redirector_destroy(struct redirector *redirector); /* accepts NULL */

#endif
