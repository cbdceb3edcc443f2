/*
 * Serves /metrics and /healthz, to anyone who reaches the port. The totals name
 * no run or user, but the series of run_metrics.h do.
 */
#ifndef RANKRUN_RENDEZVOUSD_METRICS_H
#define RANKRUN_RENDEZVOUSD_METRICS_H

#include "src/control/server.h"

struct evhttp;

/* The arguments are those of http_port_open. Close it with http_port_close. */
struct evhttp *metrics_serve(struct event_base *base, const char *host,
                             int *port, struct server *server);

#endif
