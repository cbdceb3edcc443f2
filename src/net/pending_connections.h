/*
 * The connections of this process that have not yet authenticated, on all its
 * ports. Together they may use a quarter of its descriptors. Beyond that the
 * oldest is closed, so that a flood cannot starve a job or keep a member out.
 */
#ifndef RANKRUN_NET_PENDING_CONNECTIONS_H
#define RANKRUN_NET_PENDING_CONNECTIONS_H

#include <stdbool.h>

/* Embed this in the connection. One that is zeroed is not in the list. */
struct pending_connection {
    void (*evict)(void *arg); /* closes the connection */
    void *arg;
    struct pending_connection *prev, *next;
};

/* This may evict older connections. */
void pending_connections_add(struct pending_connection *pending,
                             void (*evict)(void *arg), void *arg);

/* This accepts a connection that is not in the list. */
void pending_connections_remove(struct pending_connection *pending);

/* Returns false if there is none. */
bool pending_connections_evict_oldest(void);

#endif
