/* What the launcher's and the coordinator's halves agree on. */
#ifndef RANKRUN_WIRE_STALL_TIMING_H
#define RANKRUN_WIRE_STALL_TIMING_H

#include <stdint.h>

#include "src/util/macros.h"

/* Then the interpreter lock is taken to be held, and a signal may be sent. */
#define MONITOR_TIMEOUT_MS 1000
#define STACK_COLLECTION_MAX_MS 2500
/* For the slowest member's roll call to arrive. */
#define STACKS_TIMEOUT_MS (STACK_COLLECTION_MAX_MS + 2500)

/* Windows of own time that may be incomplete at once. */
#define OPEN_WINDOWS 128

/* The coordinator gets at most 4,000 reports a second. */
static inline int64_t report_interval_ms(int members)
{
    return MAX(500, members / 4);
}

#endif
