/*
 * Finds ranks that wait for each other in different groups. No group then has a
 * call that differs: in each, some rank has only not arrived.
 */
#ifndef RANKRUN_COORDINATOR_STALLS_WAIT_CYCLE_H
#define RANKRUN_COORDINATOR_STALLS_WAIT_CYCLE_H

#include "src/coordinator/services/stalls/records.h"

/*
 * Returns whether there is such a cycle, and sets in_cycle, by rank, for all
 * that wait in one of its collectives. Ranks may rightly start asynchronous
 * collectives in different orders, so those count only with all_are_waiting.
 */
bool wait_cycle_find(const struct records *records, bool all_are_waiting,
                     bool *in_cycle);

#endif
