/* Times on which the coordinator and its members agree. */
#ifndef RENDEZVOUS_TIMING_H
#define RENDEZVOUS_TIMING_H

#include <stdint.h>

#include "util/macros.h"

/* Then silence gets a warning, or ends the wait in a run that is ending. */
#define QUIET_MS 30000

/* A rank that raised may close its sockets well before it exits. */
#define COLLATERAL_PATIENCE_MS 3000

/* From a second Ctrl-C to the verdict. */
#define IMPATIENCE_MS 2000

/* Reminders of who is missing come after this, and ever more rarely. */
#define FIRST_REMINDER_MS 3000

static inline int64_t heartbeat_interval_ms(int64_t node_timeout_ms)
{
    return MAX(MIN(node_timeout_ms / 5, 5000), 1);
}

#endif
