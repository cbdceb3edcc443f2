/*
 * Abstract Unix sockets between processes of one user. They leave no file
 * behind, however their owner ends.
 */
#ifndef RANKRUN_NET_UNIX_SOCKET_H
#define RANKRUN_NET_UNIX_SOCKET_H

#include "src/util/strv.h"

struct event_base;
struct local_listener;

/* Takes over the socket, which is non-blocking. */
typedef void (*local_accepted_f)(int fd, void *arg);

/* Fails with errno. */
struct local_listener *local_listen(struct event_base *base, const char *name,
                                    local_accepted_f accepted, void *arg);

/* Takes those who have called by now, without waiting for the loop. */
void local_accept_all(struct local_listener *listener);

/* Accepts NULL. */
void local_listener_close(struct local_listener *listener);

/* A non-blocking socket, or -1. */
int local_connect(const char *name);

/*
 * Adds the names on this host that start with the prefix, whoever holds them.
 */
void local_list(const char *prefix, struct strv *names);

#endif
