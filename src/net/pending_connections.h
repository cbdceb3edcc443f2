/*
 * The connections of this process that have not yet shown a right to be here,
 * on whichever port. They share a quarter of its descriptors, and the oldest
 * gives way, so that no crowd can starve a job or lock a member out.
 */
#ifndef RANKRUN_NET_PENDING_CONNECTIONS_H
#define RANKRUN_NET_PENDING_CONNECTIONS_H

#include <stdbool.h>

/* A part of its connection. A zeroed one is not in the lobby. */
struct guest {
    void (*evict)(void *arg); /* closes the connection */
    void *arg;
    struct guest *prev, *next;
};

/* May evict others. */
void lobby_enter(struct guest *guest, void (*evict)(void *arg), void *arg);

/* Accepts a guest that is not in it. */
void lobby_leave(struct guest *guest);

/* Fails if it is empty. */
bool lobby_evict_oldest(void);

#endif
