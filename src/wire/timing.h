/* Times on which the coordinator and its members agree. */
#ifndef RANKRUN_WIRE_TIMING_H
#define RANKRUN_WIRE_TIMING_H

#include <stdbool.h>
#include <stdint.h>

#include "src/util/macros.h"

/*
 * A coordinator that has just begun to listen waits this long for a call from
 * survivors of an earlier run, before it may begin an elastic run of its own.
 */
#define SURVIVORS_CALL_MS 2000

/* Signals that reach all launchers within this time stop the whole run. */
#define OTHER_SIGNALS_MS 1500

/*
 * After a refusal, a member stays with a substitute or a candidate this long.
 */
#define REFUSAL_BACKOFF_MS 5000

/* After this much silence we warn. A run that is ending waits no longer. */
#define SILENCE_WARNING_MS 30000

/* A rank that raised may close its sockets well before it exits. */
#define PEER_ERROR_GRACE_MS 3000

/*
 * After an exception before the first step, the other ranks get time to reach
 * the same line, which shows that the fault is the script's. They lag by more
 * the longer the start has taken, so they get half of that, within these
 * limits.
 */
#define START_ERROR_GRACE_MIN_MS 500
#define START_ERROR_GRACE_MAX_MS 5000

/* After a watchdog's abort, this is enough for two rounds of stacks. */
#define WATCHDOG_GRACE_MS 12000

/* After a second Ctrl-C, the verdict comes within this time. */
#define FORCE_QUIT_TIMEOUT_MS 2000

/*
 * The first reminder of missing nodes comes after this. Each wait then doubles.
 */
#define FIRST_REMINDER_MS 3000

/*
 * In a run that can go on without a node, workers run on a lease, which lasts
 * for the node timeout and the slack. docs/failover.md explains these values.
 *
 * A renewal counts from a time up to three heartbeats ago. The slack gives that
 * back, so that an outage shorter than the node timeout kills no worker. The
 * margin is the time for SIGKILL to work, between the end of a lease and the
 * start of an attempt that counts on it.
 */
#define LEASE_HEARTBEAT_MS 500
#define LEASE_SLACK_MS 1800
#define FENCE_MARGIN_MS 700
_Static_assert(3 * LEASE_HEARTBEAT_MS < LEASE_SLACK_MS,
               "an outage shorter than the node timeout must not end a lease");

#define HEARTBEAT_MAX_MS 5000
/*
 * More heartbeats than this would swamp the coordinator, so the members of a
 * large run send them more rarely. That is safe: a lease then ends sooner.
 */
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

/* After a member has been silent for this long, its lease has surely ended. */
static inline int64_t fenced_after_ms(int64_t timeout_ms)
{
    return timeout_ms + LEASE_SLACK_MS + FENCE_MARGIN_MS;
}

#endif
