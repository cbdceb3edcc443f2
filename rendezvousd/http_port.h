/*
 * libevent 2.1's HTTP server takes any number of connections, and spins when it
 * is out of descriptors. This one's connections stay in the lobby.
 */
#ifndef RANKRUN_RENDEZVOUSD_HTTP_PORT_H
#define RANKRUN_RENDEZVOUSD_HTTP_PORT_H

struct event_base;
struct evhttp;

/* Only once. host is numeric. Sets the port that it got. Fails with errno. */
struct evhttp *http_port_open(struct event_base *base, const char *host,
                              int *port);
void http_port_close(struct evhttp *http);

#endif
