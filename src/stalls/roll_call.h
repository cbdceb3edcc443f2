/* Finds out where each of this launcher's workers is. */
#ifndef STALLS_ROLL_CALL_H
#define STALLS_ROLL_CALL_H

#include "launcher/services/service.h"
#include "stalls/informant.h"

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
