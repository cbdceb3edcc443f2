/* /metrics and /healthz. Anyone may read them, so they name no run or user. */
#ifndef RENDEZVOUSD_METRICS_H
#define RENDEZVOUSD_METRICS_H

#include "rendezvous/server.h"

struct evhttp;

/* host is numeric. Sets the port that it got. Fails with errno. */
struct evhttp *metrics_serve(struct event_base *base, const char *host,
                             int *port, struct server *server);

#endif
