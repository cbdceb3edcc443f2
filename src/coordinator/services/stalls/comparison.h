/*
 * Compares the ranks' collectives while the attempt runs, and once at its end.
 */
#ifndef RANKRUN_COORDINATOR_STALLS_COMPARISON_H
#define RANKRUN_COORDINATOR_STALLS_COMPARISON_H

#include "src/coordinator/service.h"
#include "src/coordinator/services/stalls/mismatch.h"

struct comparison;
struct progress;

/* What is known to have happened. Each allows more to be called a mismatch. */
enum comparison_reason {
    COMPARE_CALLS,
    /* A collective has failed, so a rank that left before it is to blame. */
    COMPARE_AFTER_FAILURE,
    /* Every rank waits, so each one's last call is where it is stuck. */
    COMPARE_IN_DEADLOCK,
};

struct comparison *comparison_create(struct progress *progress);
void comparison_destroy(struct comparison *comparison);

void comparison_handle_report(struct comparison *comparison,
                              const struct member_record *member,
                              const struct record_report *report);
void comparison_go_on_without(struct comparison *comparison,
                              const struct member_record *member);
void comparison_tick(struct comparison *comparison);

/*
 * Compares all that has been reported, without the usual pauses. A tick follows
 * when comparison_is_urgent has become false.
 */
void comparison_begin_urgent(struct comparison *comparison,
                             enum comparison_reason reason);
bool comparison_is_urgent(const struct comparison *comparison);

/* Whether the last collectives of the attempt have yet to be compared. */
bool comparison_delays_end(struct comparison *comparison);

const struct records *comparison_records(const struct comparison *comparison);

/*
 * Returns the attempt's mismatch if its group has made only a few calls since,
 * so that it may be why the attempt hangs or fails. Otherwise returns NULL.
 */
const struct mismatch *
comparison_recent_mismatch(const struct comparison *comparison);

#endif
