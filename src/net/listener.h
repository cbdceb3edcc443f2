/*
 * A listening port, on IPv4 and IPv6 as far as the host has them. It reads the
 * first bytes of each connection, which we call the greeting, so that several
 * protocols can share the port.
 */
#ifndef RANKRUN_NET_LISTENER_H
#define RANKRUN_NET_LISTENER_H

#include <stdbool.h>

#define LISTENER_GREETING_BYTES 4

/* Give this as the host to listen on every address. */
#define LISTEN_ON_ALL NULL

struct event_base;
struct listener;

struct listener_handlers {
    /* Takes over the socket, which is non-blocking. */
    void (*greeted)(int fd, const unsigned char *greeting, void *arg);
    /* Whether a connection may stay silent without a limit. May be NULL. */
    bool (*is_trusted)(int fd, void *arg);
    void *arg;
};

/* host is numeric or localhost; port 0 takes a free one. Fails with errno. */
struct listener *listener_open(struct event_base *base, const char *host,
                               int port,
                               const struct listener_handlers *handlers);
int listener_port(const struct listener *listener);

/* Closes the trusted connections that have sent no greeting. */
void listener_close_trusted(struct listener *listener);

/* Accepts NULL. The listener's own handlers must not call this. */
void listener_close(struct listener *listener);

#endif
