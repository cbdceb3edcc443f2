/*
 * A simulated TCP network. It takes the place of wire/channel.c, net/listener.c
 * and the calls that make, connect and close sockets. Messages pass through the
 * real codec, arrive late but in order, and wait while a partition is in their
 * way. As in Linux, the kernel of a frozen process still accepts connections.
 */
#ifndef RANKRUN_TESTS_SIMULATION_NETWORK_H
#define RANKRUN_TESTS_SIMULATION_NETWORK_H

#include "src/net/address.h"

#define NO_SOCKET 0

/* Each node has one address. */
struct address_label network_address(int node);

/* Draws the time that one packet takes. */
int network_latency_ms(void);

/* Calls back when this socket has connected or failed to. NULL cancels that. */
void network_on_connect(int fd, void (*done)(void *arg), void *arg);

/* Whether the running code was called because a packet has arrived. */
bool network_is_delivering(void);

/*
 * Breaks a connection, as a firewall may. Returns false if there is nothing to
 * break: fd is NO_SOCKET, is closed, or leads to its own process.
 */
bool network_reset(int fd);

/* Frees all sockets, which their processes must have closed. */
void network_clear(void);

#endif
