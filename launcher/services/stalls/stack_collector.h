/*
 * Finds out where each of this launcher's workers is, from its Python stack or
 * else from /proc, and sends that to the coordinator.
 */
#ifndef RANKRUN_LAUNCHER_STALLS_STACK_COLLECTOR_H
#define RANKRUN_LAUNCHER_STALLS_STACK_COLLECTOR_H

#include "launcher/services/service.h"
#include "launcher/services/stalls/probe_connection.h"

struct stack_collector;

/*
 * pids has an entry for each worker: 0 until it starts, and this after it
 * exits.
 */
#define WORKER_GONE (-1)

/*
 * All arguments must outlive the collector. done is called after the last stack
 * of a round has been sent.
 */
struct stack_collector *
stack_collector_create(const struct service_context *context,
                       struct probe_connections *connections, const pid_t *pids,
                       void (*done)(int round, void *arg), void *arg);
void stack_collector_destroy(struct stack_collector *collector);

/*
 * Sends the stacks to the coordinator within STACK_COLLECTION_MAX_MS. Without
 * may_signal, it gets only those that the probe's monitor thread can read.
 */
void stack_collector_begin(struct stack_collector *collector,
                           const struct stall_event *request);

bool stack_collector_is_busy(const struct stack_collector *collector);

#endif
