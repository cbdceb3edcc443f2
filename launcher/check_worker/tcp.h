/* The tests that need only sockets. All of these calls block. */
#ifndef RANKRUN_LAUNCHER_CHECK_WORKER_TCP_H
#define RANKRUN_LAUNCHER_CHECK_WORKER_TCP_H

#include "src/net/address.h"
#include "src/util/error.h"

/* Listens on a free port of the address, and sets that port. Returns -1 or fd.
 */
int tcp_listen(union address *address);

/* Has a thread accept and close connections, for as long as we run. */
void tcp_accept_all(int listener);

/* Connects to all at once, and sets each result to 0 or an errno. */
void tcp_connect_all(const union address *peers, int count, int *results);

/*
 * Sends to one peer and receives from it for a moment, and returns the bytes a
 * second that have come, or -1. The host of a pair gives its listener, and the
 * other node -1.
 */
double tcp_measure(int listener, const union address *host,
                   struct error *error);

#endif
