/* How rankctl finds this user's launchers on this host. */
#ifndef NET_BEACON_H
#define NET_BEACON_H

#include "net/local_socket.h"
#include "util/strv.h"

/* Listens under a fresh name that beacon_list will find. */
struct local_listener *beacon_open(struct event_base *base,
                                   local_accepted_f accepted, void *arg);

/* Adds names for local_connect. */
void beacon_list(struct strv *names);

#endif
