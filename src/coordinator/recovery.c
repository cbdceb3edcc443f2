/*
 * Rebuilds a run from the histories of members that ran under another
 * coordinator. docs/failover.md has timelines. There are two cases:
 *
 * - A restarted daemon, or its substitute, waits for every member of the
 *   attempt. The attempt then goes on, and no worker notices.
 * - A launcher that takes over from another waits for a quorum, and for the
 *   leases of the missing members to end. It then stops the attempt, so that
 *   the next one begins without them.
 */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* The keeper of a killed launcher needs this long to kill the workers. */
#define CLEAN_UP_MS 200
/* Spares do not vote, so they may still be dialing when we take over. */
#define SPARES_RETURN_MS 3000

/* The members that have rejoined from the newest attempt. */
struct votes {
    const struct join *newest;
    int count;
    bool with_tie_breaker;
    int64_t
        exit_known_ms; /* when we learnt that the old one exited, or NEVER */
    int64_t heard_ms;  /* when any of them last heard the old coordinator */
};

/*
 * An attempt that was only proposed may never have had a quorum. So a launcher
 * counts only attempts that some member saw run. A daemon waits for every
 * member anyway, and so may count any attempt.
 */
static const struct join *find_newest(const struct coordinator *coord)
{
    const struct join *newest = NULL;

    for (EACH_MEMBER(member, &coord->roster)) {
        const struct join *join = &member->joined.join;
        const struct run_history *history = &join->history;

        if (!join->rejoining || history->standby ||
            !(history->attempt_ran || join->under_daemon))
            continue;
        if (!newest || history->attempt > newest->history.attempt ||
            (history->attempt == newest->history.attempt &&
             history->attempt_ran))
            newest = join;
    }
    return newest;
}

static bool took_part(const struct coordinator *coord, const struct join *join,
                      const struct run_history *newest)
{
    if (!join->rejoining || join->history.standby)
        return false;
    /*
     * The members of a run that tolerates no loss are the same in every
     * attempt.
     */
    return !coord->policy.tolerates_node_loss ||
           (streq(join->history.membership_id, newest->membership_id) &&
            (join->under_daemon || join->history.attempt == newest->attempt));
}

static struct votes count_votes(const struct coordinator *coord)
{
    struct votes votes = {find_newest(coord), .exit_known_ms = NEVER,
                          .heard_ms = LONG_AGO_MS};

    for (EACH_MEMBER(member, &coord->roster)) {
        const struct join *join = &member->joined.join;

        if (!votes.newest || !took_part(coord, join, &votes.newest->history))
            continue;
        votes.count++;
        votes.with_tie_breaker |= join->history.placement.index == 0;
        if (join->history.coordinator_exited)
            votes.exit_known_ms = MIN(votes.exit_known_ms, member->joined_ms);
        votes.heard_ms = MAX(votes.heard_ms, member->last_coordinator_heard_ms);
    }
    return votes;
}

static void restore_attempt(struct coordinator *coord,
                            const struct votes *votes)
{
    const struct run_history *newest = &votes->newest->history;

    coord->attempt = newest->attempt;
    coord->restarts = newest->restarts;
    coord->timeout_ms = newest->timeout_ms;
    coord->run_instance_id = xstrdup(newest->run_instance_id);
    coord->membership_id = xstrdup(newest->membership_id);
    coord->active_members = votes->count;
    coord->active_heard_ms = coord->now_ms;
    for (EACH_MEMBER(member, &coord->roster)) {
        member->active = took_part(coord, &member->joined.join, newest);
        if (member->active)
            member->node->position = member->placement.group_rank;
    }
    roster_sort(&coord->roster);
    quorum_set_voters(coord, newest->placement.members);
}

static void take_over(struct coordinator *coord, const struct votes *votes,
                      bool may_go_on)
{
    const char *node = votes->newest->history.coordinator_node;
    char *message = xasprintf(
        "lost the coordinator on %s: %s", node ? node : "its node",
        votes->exit_known_ms != NEVER ? LAUNCHER_EXITED : "it has gone silent");
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, node, message, votes->heard_ms);

    restore_attempt(coord, votes);
    /* Independent workers go on without a quorum, and become the new voters. */
    if (may_go_on && !quorum_is_possible(coord))
        quorum_set_voters(coord, votes->count);
    if (may_go_on && coord->roster.spares > 0)
        coord->voters.return_deadline_ms = coord->now_ms + SPARES_RETURN_MS;
    coord->took_over = true;
    coord->current.lost_node = true;
    cause.final = false;
    coordinator_record_cause(coord, &cause, NULL);
    if (may_go_on)
        coordinator_notify(coord, true, "%s takes over as the coordinator",
                           coord->embedding_member->joined.join.node);
    phase_enter(coord, PHASE_STOPPING, message);
    free(message);
}

static void maybe_take_over(struct coordinator *coord,
                            const struct votes *votes)
{
    const struct run_history *newest = &votes->newest->history;
    int size = newest->placement.members;
    /* The only missing member is known to have exited, so no worker is left. */
    bool only_coordinator_is_missing =
        votes->exit_known_ms != NEVER &&
        votes->count >= size - newest->placement.coordinator_has_ranks;
    bool may_go_on =
        quorum_is_reached(coord, size, votes->count, votes->with_tie_breaker) ||
        (only_coordinator_is_missing && coord->policy.independent_workers);
    int64_t deadline_ms =
        only_coordinator_is_missing
            ? votes->exit_known_ms + CLEAN_UP_MS
            : votes->heard_ms + fenced_after_ms(newest->timeout_ms);

    /*
     * If the rest is dead and we cannot go on, we take over to end the run now.
     */
    if (!may_go_on && !only_coordinator_is_missing)
        return;
    if (coord->now_ms >= deadline_ms)
        take_over(coord, votes, may_go_on);
    else
        coordinator_wake_at(coord, deadline_ms);
}

void recovery_maybe_resume(struct coordinator *coord)
{
    struct votes votes = count_votes(coord);

    if (!votes.newest)
        return;
    coord->policy.under_daemon = votes.newest->under_daemon;
    if (!coord->policy.under_daemon) {
        if (coord->policy.tolerates_node_loss && coord->embedding_member)
            maybe_take_over(coord, &votes);
    } else if (votes.count == votes.newest->history.placement.members) {
        restore_attempt(coord, &votes);
        phase_enter(coord, PHASE_STARTING, "every node has rejoined");
    }
}
