/* Connects sockets and timers to coordinators: one in a launcher, many in a
 * daemon. */
#ifndef RENDEZVOUS_SERVER_H
#define RENDEZVOUS_SERVER_H

#include "auth/handshake.h"

struct server;

/* The gate's texts must outlive the server. */
struct server *server_create(struct event_base *base, const struct gate *gate);
void server_destroy(struct server *server);

/* Takes over a socket from which the protocol's greeting has been read. */
void server_adopt(struct server *server, int fd);

/* For the launcher's own member, which needs no handshake. */
void server_adopt_own(struct server *server, int fd);

/* Calls back once, from the loop, when no member is connected. */
void server_when_deserted(struct server *server, void (*deserted)(void *arg),
                          void *arg);

#endif
