/*
 * Writes the part of /metrics that is about single runs. Only runs that report
 * steps appear in it.
 */
#ifndef RANKRUN_RENDEZVOUSD_RUN_METRICS_H
#define RANKRUN_RENDEZVOUSD_RUN_METRICS_H

#include "src/control/server.h"

struct evbuffer;

void run_metrics_write(struct evbuffer *out, struct server *server);

/* Prints name="value", with the value escaped as Prometheus needs it. */
void metrics_print_label(FILE *out, const char *name, const char *value);

#endif
