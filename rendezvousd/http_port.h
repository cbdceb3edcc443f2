/*
 * Opens the HTTP port. libevent 2.1's HTTP server accepts any number of
 * connections, and spins when it is out of descriptors. We therefore keep its
 * connections in src/net/pending_connections.h for as long as they are open, so
 * that the oldest can be closed when descriptors run out.
 */
#ifndef RANKRUN_RENDEZVOUSD_HTTP_PORT_H
#define RANKRUN_RENDEZVOUSD_HTTP_PORT_H

struct event_base;
struct evhttp;

/*
 * Call this only once. host is numeric, and port is set to the port that was
 * bound. Fails with errno.
 */
struct evhttp *http_port_open(struct event_base *base, const char *host,
                              int *port);
void http_port_close(struct evhttp *http);

#endif
