/* How rankctl finds this user's launchers on this host. */
#ifndef RANKRUN_NET_DISCOVERY_H
#define RANKRUN_NET_DISCOVERY_H

#include "src/net/unix_socket.h"
#include "src/util/strv.h"

/* Listens under a fresh name that beacon_list will find. */
struct local_listener *beacon_open(struct event_base *base,
                                   local_accepted_f accepted, void *arg);

/* Adds names for local_connect. */
void beacon_list(struct strv *names);

#endif
