/* Times and limits on which the two halves of the stall service agree. */
#ifndef RANKRUN_WIRE_STALL_TIMING_H
#define RANKRUN_WIRE_STALL_TIMING_H

#include <stdint.h>

#include "src/util/macros.h"

/* A probe that does not answer in this time cannot get the interpreter lock. */
#define MONITOR_TIMEOUT_MS 1000
#define STACK_COLLECTION_MAX_MS 2500
/* The coordinator waits this long for the slowest member's stacks. */
#define STACKS_TIMEOUT_MS (STACK_COLLECTION_MAX_MS + 2500)

/* This many step windows may be waiting for some rank at the same time. */
#define OPEN_WINDOWS 128

/* The coordinator gets at most 4,000 reports a second. */
static inline int64_t report_interval_ms(int members)
{
    return MAX(500, members / 4);
}

/* How often the coordinator compares the records of collectives. */
static inline int64_t comparison_interval_ms(int members)
{
    return 2 * report_interval_ms(members);
}

/* A comparison goes on without a member that has not answered in this time. */
#define RECORD_ANSWER_TIMEOUT_MS 2000

#endif
