/*
 * The connections of this process that have not yet shown a right to be here,
 * on whichever port. They share a quarter of its descriptors, and the oldest
 * gives way, so that no crowd can starve a job or lock a member out.
 */
#ifndef RANKRUN_NET_PENDING_CONNECTIONS_H
#define RANKRUN_NET_PENDING_CONNECTIONS_H

#include <stdbool.h>

/* A part of its connection. A zeroed one is not in the lobby. */
struct pending_connection {
    void (*evict)(void *arg); /* closes the connection */
    void *arg;
    struct pending_connection *prev, *next;
};

/* May evict others. */
void pending_connections_add(struct pending_connection *pending,
                             void (*evict)(void *arg), void *arg);

/* Accepts a guest that is not in it. */
void pending_connections_remove(struct pending_connection *pending);

/* Fails if it is empty. */
bool pending_connections_evict_oldest(void);

#endif
