/* Asks the kernel whose process has a TCP connection of this host. */
#ifndef RANKRUN_NET_PEER_UID_H
#define RANKRUN_NET_PEER_UID_H

#include <stdbool.h>

#include "src/net/address.h"

/* Opens the netlink socket now, since descriptors may be short later. */
void peer_uid_prepare(void);

/*
 * Whether the other end is on this host, and ours or root's. Where the kernel
 * does not tell (gVisor, WSL 1), being on this host is enough.
 */
bool peer_is_own_user(int fd);

/* An IPv4 address has its plain form here, even on an IPv6 socket. */
struct tcp_connection {
    union address local, remote;
    bool is_own_user; /* ours or root's */
    bool is_established;
};

/*
 * Visits each connection from this host to that port of any host, unless the
 * other end has closed it. Returns false where the kernel does not tell.
 */
bool tcp_connections_to_port(int port,
                             void (*visit)(const struct tcp_connection *found,
                                           void *arg),
                             void *arg);

#endif
