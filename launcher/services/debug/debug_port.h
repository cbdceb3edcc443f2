/*
 * Where rankctl debug calls a launcher. A pdb prompt can run any code, so only
 * the run's owner is admitted, even under --no-auth: by the caller's uid on
 * this host, and by MUNGE or the run's secret from another.
 */
#ifndef RANKRUN_LAUNCHER_DEBUG_DEBUG_PORT_H
#define RANKRUN_LAUNCHER_DEBUG_DEBUG_PORT_H

#include "launcher/common/node_context.h"
#include "src/wire/channel.h"

struct debug_port;

/* Takes over the channel of an owner that has asked for this rank. */
typedef void (*debug_request_f)(struct channel *channel, int rank, void *arg);

struct debug_port *debug_port_open(struct event_base *base,
                                   const struct node_context *node,
                                   debug_request_f requested, void *arg);
void debug_port_close(struct debug_port *port); /* accepts NULL */

/* Fills in the socket's name, which stays ours to free, and the port. */
void debug_port_describe(const struct debug_port *port,
                         struct breakpoints *breakpoints);

#endif
