/*
 * A listening port, on IPv4 and IPv6 as far as the host has them. It reads the
 * first bytes of each caller, so that several protocols can share the port.
 */
#ifndef RANKRUN_NET_LISTENER_H
#define RANKRUN_NET_LISTENER_H

#include <stdbool.h>

#define DOOR_GREETING_BYTES 4

/* As a host: every address. */
#define DOOR_EVERYWHERE NULL

struct event_base;
struct door;

struct door_handlers {
    /* Takes over the socket, which is non-blocking. */
    void (*greeted)(int fd, const unsigned char *greeting, void *arg);
    /* Whether a caller may stay silent for good. May be NULL. */
    bool (*is_trusted)(int fd, void *arg);
    void *arg;
};

/* host is numeric or localhost; port 0 takes a free one. Fails with errno. */
struct door *door_open(struct event_base *base, const char *host, int port,
                       const struct door_handlers *handlers);
int door_port(const struct door *door);

/* Closes the silent connections that would else stay for good. */
void door_dismiss_trusted(struct door *door);

/* Accepts NULL. Not to be called from the door's own handlers. */
void door_close(struct door *door);

#endif
