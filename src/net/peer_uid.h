/* Asks the kernel whose process is at the other end of a TCP connection. */
#ifndef NET_PEER_UID_H
#define NET_PEER_UID_H

#include <stdbool.h>

/* Opens the line to the kernel now, as descriptors may be short later. */
void peer_uid_prepare(void);

/*
 * Whether it is on this host, and ours or root's. Where the kernel does not
 * tell (gVisor, WSL 1), being on this host is enough.
 */
bool peer_is_own_user(int fd);

#endif
