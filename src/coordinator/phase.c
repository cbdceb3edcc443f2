/*
 * The run's phase, and the cause that ends an attempt. Every change of phase
 * goes through phase_enter, which tells the members and which --verbose logs.
 * The exception is coordinator_reset, which starts again from joining.
 */
#include <assert.h>
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

static const bool legal_moves[PHASE_OVER + 1][PHASE_OVER + 1] = {
    /* Enough nodes have joined, or every member of an attempt has rejoined. */
    [PHASE_JOINING][PHASE_STARTING] = true,
    /* We have taken over an attempt that has lost some of its members. */
    [PHASE_JOINING][PHASE_STOPPING] = true,
    /* The join timeout has passed, too few nodes are healthy, or rankctl has
       stopped the run. */
    [PHASE_JOINING][PHASE_OVER] = true,
    /* Every member with ranks is ready to start its workers. */
    [PHASE_STARTING][PHASE_RUNNING] = true,
    /* A failure or a signal has come before that. */
    [PHASE_STARTING][PHASE_STOPPING] = true,
    /* A failure, a signal or a change of nodes ends the attempt. */
    [PHASE_RUNNING][PHASE_STOPPING] = true,
    /* Every worker has exited 0. */
    [PHASE_RUNNING][PHASE_OVER] = true,
    /* Every process is gone, and another attempt follows. */
    [PHASE_STOPPING][PHASE_STARTING] = true,
    /* No other attempt may follow. */
    [PHASE_STOPPING][PHASE_OVER] = true,
};

/* Our own launcher is best, since it is surely alive. */
static void choose_member_that_acts(struct coordinator *coord)
{
    struct member_record *chosen = coord->embedding_member;

    for (EACH_MEMBER(member, &coord->roster))
        if (!chosen && member->link && !member->lost)
            chosen = member;
    if (chosen)
        chosen->acts_for_run = true;
}

void phase_enter(struct coordinator *coord, enum phase phase,
                 const char *reason)
{
    assert(legal_moves[coord->phase][phase]);
    if (coord->effects.trace)
        coord->effects.trace(coord->phase, phase, reason, coord->effects.arg);
    coord->phase = phase;
    if (phase == PHASE_STOPPING)
        coord->current.stopping_ms = coord->now_ms;
    if (phase == PHASE_OVER) {
        bad_nodes_count_failure(coord);
        bad_nodes_note_verdict(coord);
        choose_member_that_acts(coord);
    }
    coord->failure_deadline_ms = NEVER;
    coord->growth_deadline_ms = NEVER;
    coord->wait_for_nodes_deadline_ms = NEVER;
    send_run_state_to_all(coord);
    /* How long a member may be silent depends on the phase. */
    coordinator_wake_at(coord, coord->now_ms);
}

void coordinator_stop_attempt(struct coordinator *coord, const char *reason)
{
    if (coord->phase == PHASE_STARTING || coord->phase == PHASE_RUNNING)
        phase_enter(coord, PHASE_STOPPING, reason);
}

void coordinator_stop_after_saving(struct coordinator *coord, int64_t save_ms)
{
    struct message signal = {
        MESSAGE_STALL,
        .stall = {.kind = STALL_WANTS_CHECKPOINT, .attempt = coord->attempt}};

    coord->current.is_saving = true;
    coord->current.saved_ms = coord->now_ms + save_ms;
    coordinator_wake_at(coord, coord->current.saved_ms);
    if (save_ms > 0)
        for (EACH_ACTIVE_MEMBER(member, &coord->roster))
            coordinator_send(coord, member, &signal);
}

void coordinator_record_cause(struct coordinator *coord,
                              const struct cause *cause, const char *node_key)
{
    /*
     * A loss that the run could outlast must not hide the reason that it ends.
     */
    if (coord->current.cause.final && cause->kind == CAUSE_NODE_LOST &&
        !cause->final)
        return;
    coord->no_restart |= cause->final;
    if (cause_keep_better(&coord->current.cause, cause)) {
        free(coord->current.culprit);
        coord->current.culprit = xstrdup(node_key);
    }
}

void coordinator_revise_cause(struct coordinator *coord,
                              const struct cause *cause, const char *node_key)
{
    if (coord->current.cause.kind == cause->kind)
        cause_clear(&coord->current.cause);
    coordinator_record_cause(coord, cause, node_key);
}

void coordinator_explain_cause(struct coordinator *coord,
                               const struct cause *cause, const char *node_key)
{
    struct cause earlier = coord->current.cause;

    /* The new cause may borrow strings from the one that it replaces. */
    coord->current.cause = (struct cause){0};
    coordinator_record_cause(coord, cause, node_key);
    cause_clear(&earlier);
}

/*
 * When one rank crashes, its peers often fail first, with errors about closed
 * connections. If we stopped the attempt for such an error, our SIGTERM would
 * hide how the first rank ended. timing.h gives the reasons for the other
 * waits.
 */
static int64_t stop_time_ms(const struct coordinator *coord,
                            const struct cause *cause)
{
    const struct attempt_state *current = &coord->current;
    int64_t longest_ms = cause_longest_grace_ms(cause);

    if (!cause_error_id(cause))
        return coord->now_ms + longest_ms;
    if (current->steps > 0 || coord->policy.independent_workers)
        return coord->now_ms;

    int64_t lag_ms = (cause->at_ms - current->started_ms) / 2;
    return cause->at_ms +
           MIN(MAX(lag_ms, START_ERROR_GRACE_MIN_MS), longest_ms);
}

void coordinator_fail_attempt(struct coordinator *coord,
                              const struct cause *cause)
{
    int64_t stop_ms = stop_time_ms(coord, cause);

    coordinator_record_cause(coord, cause, NULL);
    if (stop_ms <= coord->now_ms) {
        char *headline = cause_headline(cause);

        coordinator_stop_attempt(coord, headline);
        free(headline);
    } else if (coord->phase != PHASE_STOPPING) {
        /*
         * A watchdog's abort makes its peers fail too. Their errors must not
         * shorten the time in which we collect stacks.
         */
        if (!cause_may_have_waited(&coord->current.cause) ||
            coord->failure_deadline_ms == NEVER)
            coord->failure_deadline_ms =
                MIN(coord->failure_deadline_ms, stop_ms);
        /* The services look at the cause in their next tick. */
        coordinator_wake_at(coord, coord->now_ms);
    }
}
