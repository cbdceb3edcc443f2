/*
 * Spreads restarts out, so that a fault which lasts a while, such as a file
 * server's outage, does not use them all up in a moment. The first restart is
 * immediate. While attempts keep failing early, the wait then doubles.
 */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/parse.h"

#define FIRST_BACKOFF_MS 1000
#define EARLY_FAILURE_MS 10000

static bool failed_early(const struct attempt_state *current)
{
    return current->steps == 0 &&
           current->cause.at_ms - current->started_ms < EARLY_FAILURE_MS;
}

/* Returns when the restart for this attempt's failure is due. */
int64_t backoff_restart_ms(struct coordinator *coord)
{
    struct attempt_state *current = &coord->current;

    /* Little time is left after the checkpoint signal, so none is wasted. */
    if (coord->checkpoint_due)
        return coord->now_ms;
    if (current->has_restart_time)
        return current->restart_ms;

    int64_t wait_ms =
        failed_early(current)
            ? MIN(coord->backoff_ms, coord->policy.restart_backoff_ms)
            : 0;
    coord->backoff_ms = MAX(2 * wait_ms, FIRST_BACKOFF_MS);
    current->has_restart_time = true;
    current->restart_ms = coord->now_ms + wait_ms;
    if (wait_ms > 0) {
        char *headline = cause_headline(&current->cause);

        coordinator_notify(
            coord, false,
            "waiting %s before the next attempt (--restart-backoff): %s",
            duration_label(wait_ms).text, headline);
        free(headline);
    }
    return current->restart_ms;
}
