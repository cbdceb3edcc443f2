/* The part of /metrics that is about single runs: those that report steps. */
#ifndef RENDEZVOUSD_RUN_METRICS_H
#define RENDEZVOUSD_RUN_METRICS_H

#include "rendezvous/server.h"

struct evbuffer;

void run_metrics_write(struct evbuffer *out, struct server *server);

#endif
