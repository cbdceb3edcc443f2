/* Finds out where each of this launcher's workers is. */
#ifndef RANKRUN_LAUNCHER_STALLS_STACK_COLLECTOR_H
#define RANKRUN_LAUNCHER_STALLS_STACK_COLLECTOR_H

#include "launcher/services/service.h"
#include "launcher/services/stalls/probe_connection.h"

struct roll_call;

/* pids has one for each worker: 0 until it starts, and WORKER_GONE after. */
#define WORKER_GONE (-1)

/* All arguments must outlive it. done follows the last stack of a round. */
struct roll_call *roll_call_create(const struct service_context *context,
                                   struct informants *informants,
                                   const pid_t *pids,
                                   void (*done)(int round, void *arg),
                                   void *arg);
void roll_call_destroy(struct roll_call *call);

/*
 * Sends the stacks to the coordinator within ROLL_CALL_MAX_MS. Unless it may
 * signal, it gets only those that the probe's thread can read.
 */
void roll_call_begin(struct roll_call *call, int round, bool may_signal);

#endif
