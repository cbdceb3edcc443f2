/* Finds a port for a program that will bind it by itself. */
#ifndef RANKRUN_NET_FREE_PORT_H
#define RANKRUN_NET_FREE_PORT_H

#include "src/net/address.h"

/* Returns a port that is free at that address of this host, or 0. */
int free_port_find(const union address *host);

#endif
