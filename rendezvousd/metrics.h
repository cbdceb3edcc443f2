/* /metrics and /healthz. Anyone may read them, so they name no run or user. */
#ifndef RANKRUN_RENDEZVOUSD_METRICS_H
#define RANKRUN_RENDEZVOUSD_METRICS_H

#include "src/control/server.h"

struct evhttp;

/* As http_port_open, and http_port_close ends it. */
struct evhttp *metrics_serve(struct event_base *base, const char *host,
                             int *port, struct server *server);

#endif
