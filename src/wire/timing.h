/* Times on which the coordinator and its members agree. */
#ifndef RANKRUN_WIRE_TIMING_H
#define RANKRUN_WIRE_TIMING_H

#include <stdbool.h>
#include <stdint.h>

#include "src/util/macros.h"

/* Then silence gets a warning, or ends the wait in a run that is ending. */
#define SILENCE_WARNING_MS 30000

/* A rank that raised may close its sockets well before it exits. */
#define PEER_ERROR_GRACE_MS 3000

/* From a second Ctrl-C to the verdict. */
#define FORCE_QUIT_TIMEOUT_MS 2000

/* Reminders of who is missing come after this, and ever more rarely. */
#define FIRST_REMINDER_MS 3000

/*
 * In a run that can go on without a node, workers live on a lease. It lags up
 * to three heartbeats, and the slack gives that back. The margin is the time
 * between the end of a lease and an attempt that counts on it.
 */
#define LEASE_HEARTBEAT_MS 500
#define LEASE_SLACK_MS 1800
#define FENCE_MARGIN_MS 700

#define HEARTBEAT_MAX_MS 5000
/* More would swamp the coordinator. Rarer ones only make a lease end sooner. */
#define HEARTBEATS_PER_MS 8

static inline int64_t heartbeat_interval_ms(int64_t timeout_ms,
                                            bool tolerates_node_loss,
                                            int64_t members)
{
    int64_t wanted_ms = tolerates_node_loss ? MAX(LEASE_HEARTBEAT_MS,
                                                  members / HEARTBEATS_PER_MS)
                                            : HEARTBEAT_MAX_MS;

    return MAX(MIN(timeout_ms / 10, MIN(wanted_ms, HEARTBEAT_MAX_MS)), 1);
}

/* After this much silence, no worker of a flexible run's member is left. */
static inline int64_t fenced_after_ms(int64_t timeout_ms)
{
    return timeout_ms + LEASE_SLACK_MS + FENCE_MARGIN_MS;
}

#endif
