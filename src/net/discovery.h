/*
 * Lets rankctl find this user's launchers on this host. Each listens on an
 * abstract Unix socket whose name has a known prefix and a random end.
 */
#ifndef RANKRUN_NET_DISCOVERY_H
#define RANKRUN_NET_DISCOVERY_H

#include "src/net/unix_socket.h"
#include "src/util/strv.h"

/* Listens under a fresh name that discovery_list will find. */
struct unix_listener *discovery_open(struct event_base *base,
                                     unix_accepted_f accepted, void *arg);

/* Adds the names of the launchers' sockets, for unix_connect. */
void discovery_list(struct strv *names);

#endif
