/*
 * After a takeover, keeps calling the run's first endpoint, so that a launcher
 * which starts there joins the run and does not begin a second one.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_REDIRECTOR_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_REDIRECTOR_H

#include "launcher/common/node_context.h"

struct event_base;
struct herald;

/* port is where the run is now, on this host. */
struct herald *herald_create(struct event_base *base, const struct setup *setup,
                             int port);
void herald_destroy(struct herald *herald); /* accepts NULL */

#endif
