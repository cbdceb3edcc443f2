/* Finds out where each of this launcher's workers is. */
#ifndef RANKRUN_LAUNCHER_STALLS_STACK_COLLECTOR_H
#define RANKRUN_LAUNCHER_STALLS_STACK_COLLECTOR_H

#include "launcher/services/service.h"
#include "launcher/services/stalls/probe_connection.h"

struct stack_collector;

/* pids has one for each worker: 0 until it starts, and WORKER_GONE after. */
#define WORKER_GONE (-1)

/* All arguments must outlive it. done follows the last stack of a round. */
struct stack_collector *
stack_collector_create(const struct service_context *context,
                       struct probe_connections *connections, const pid_t *pids,
                       void (*done)(int round, void *arg), void *arg);
void stack_collector_destroy(struct stack_collector *collector);

/*
 * Sends the stacks to the coordinator within ROLL_CALL_MAX_MS. Unless it may
 * signal, it gets only those that the probe's thread can read.
 */
void stack_collector_begin(struct stack_collector *collector, int round,
                           bool may_signal);

#endif
