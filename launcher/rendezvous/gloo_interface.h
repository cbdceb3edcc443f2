/*
 * Gloo listens on whatever the host's name resolves to, and that is often
 * 127.0.1.1. This finds the interface to name instead, where one is needed.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_GLOO_INTERFACE_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_GLOO_INTERFACE_H

#include "launcher/common/node_context.h"
#include "src/wire/message.h"

struct event_base;
struct gloo;

/* Starts to look up the host's name, and calls ready when the wait is over. */
struct gloo *gloo_create(struct event_base *base,
                         const struct node_context *node,
                         void (*ready)(void *arg), void *arg);
void gloo_destroy(struct gloo *gloo);

bool gloo_is_ready(const struct gloo *gloo);

/*
 * own is our end of the control connection. Returns NULL if gloo will choose a
 * good interface by itself.
 */
const char *gloo_interface(struct gloo *gloo, const struct placement *placement,
                           union address own);

#endif
