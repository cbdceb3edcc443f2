/*
 * Rebuilds a run from the histories of members that ran under another
 * coordinator. docs/failover.md has timelines.
 *
 * A launcher takes over once it has won the election. A restarted daemon, or
 * its substitute, waits for every member of the attempt. Then the attempt goes
 * on if it has all its members, and no worker that is still running notices.
 * Otherwise we stop it, so that the next one begins without the missing ones.
 */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* The members that have rejoined from the newest attempt. */
struct rejoined {
    const struct join *newest;
    int count;
    int dropped; /* the attempt had lost them, and they came back as spares */
    int64_t heard_ms;      /* when any of them last heard the old coordinator */
    const char *exited_id; /* the old coordinator's, if it has exited */
    int64_t exit_known_ms; /* when the first of them told us of that */
};

/* A coordinator that was cut off may have proposed attempts that never ran. */
static bool is_newer(const struct run_history *a, const struct run_history *b)
{
    if (a->term != b->term)
        return a->term > b->term;
    if (a->attempt != b->attempt)
        return a->attempt > b->attempt;
    if (a->standby != b->standby)
        return b->standby;
    /* An attempt of independent workers loses members, and never gains any. */
    if (streq(a->membership_id, b->membership_id) &&
        a->placement.members != b->placement.members)
        return a->placement.members < b->placement.members;
    return a->attempt_ran;
}

/* A daemon has no votes from spares, so it goes by the members with ranks. */
static const struct join *find_newest(const struct coordinator *coord)
{
    const struct join *newest = NULL;

    for (EACH_MEMBER(member, &coord->roster)) {
        const struct join *join = &member->joined.join;

        if (join->rejoining && !(join->under_daemon && join->history.standby) &&
            (!newest || is_newer(&join->history, &newest->history)))
            newest = join;
    }
    return newest;
}

static bool took_part(const struct coordinator *coord, const struct join *join,
                      const struct run_history *newest)
{
    if (!join->rejoining || join->history.standby)
        return false;
    /* A run that tolerates no loss has the same members in every attempt. */
    if (!coord->policy.tolerates_node_loss)
        return true;
    /*
     * A member that knows an older count may be one that the attempt went on
     * without, and it must not be counted in the place of a missing one.
     */
    return streq(join->history.membership_id, newest->membership_id) &&
           (join->under_daemon
                ? join->history.placement.members == newest->placement.members
                : join->history.attempt == newest->attempt);
}

static struct rejoined count_rejoined(const struct coordinator *coord)
{
    struct rejoined rejoined = {find_newest(coord), .heard_ms = LONG_AGO_MS,
                                .exit_known_ms = NEVER};

    for (EACH_MEMBER(member, &coord->roster)) {
        const struct join *join = &member->joined.join;

        if (!rejoined.newest || !join->rejoining)
            continue;
        rejoined.count += took_part(coord, join, &rejoined.newest->history);
        rejoined.dropped +=
            join->history.lost_ranks &&
            join->history.attempt == rejoined.newest->history.attempt &&
            streq(join->history.membership_id,
                  rejoined.newest->history.membership_id);
        rejoined.heard_ms =
            MAX(rejoined.heard_ms, member->last_coordinator_heard_ms);
        if (join->history.coordinator_exited &&
            join->history.term == rejoined.newest->history.term) {
            rejoined.exited_id = join->history.coordinator_id;
            rejoined.exit_known_ms =
                MIN(rejoined.exit_known_ms, member->joined_ms);
        }
    }
    return rejoined;
}

static void restore_attempt(struct coordinator *coord,
                            const struct rejoined *rejoined)
{
    const struct run_history *newest = &rejoined->newest->history;

    coord->attempt = newest->attempt;
    coord->restarts = newest->restarts;
    coord->timeout_ms = newest->timeout_ms;
    coord->run_instance_id = xstrdup(newest->run_instance_id);
    coord->membership_id = xstrdup(newest->membership_id);
    coord->active_members = rejoined->count;
    coord->active_heard_ms = coord->now_ms;
    for (EACH_MEMBER(member, &coord->roster)) {
        member->active = took_part(coord, &member->joined.join, newest);
        if (member->active)
            member->node->position = member->placement.group_rank;
    }
    roster_sort(&coord->roster);
    if (coord->policy.under_daemon)
        voters_set_for_daemon(coord, newest->placement.members);
    else
        voters_begin_term(coord);
}

static bool is_node_present(const struct coordinator *coord, const char *name)
{
    for (EACH_NODE(node, &coord->roster))
        if (streq(node->name, name))
            return true;
    return false;
}

static void stop_old_attempt(struct coordinator *coord,
                             const struct rejoined *rejoined)
{
    const char *node = rejoined->newest->history.coordinator_node;
    char *message =
        xasprintf("lost the coordinator on %s: %s", node ? node : "its node",
                  rejoined->exited_id ? LAUNCHER_EXITED : "it has gone silent");
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, node, message, rejoined->heard_ms);

    cause.final = false;
    coord->current.lost_node = true;
    /* A coordinator that has left on a signal took itself off the voters. */
    if (coord->policy.under_daemon || !rejoined->exited_id ||
        voter_set_find_candidate(quorum_set(coord, SET_CURRENT),
                                 rejoined->exited_id)) {
        coordinator_record_cause(coord, &cause, NULL);
        /* A daemon's host is no node of the run. */
        if (node && !coord->policy.under_daemon &&
            !is_node_present(coord, node))
            coordinator_note_bad_node(coord, node, NODE_FAULT_LOST, message,
                                      NODE_REMOVED);
    }
    phase_enter(coord, PHASE_STOPPING, message);
    free(message);
}

static void resume(struct coordinator *coord, const struct rejoined *rejoined)
{
    restore_attempt(coord, rejoined);
    if (rejoined->count > 0 &&
        rejoined->count == rejoined->newest->history.placement.members)
        phase_enter(coord, PHASE_STARTING, "every node has rejoined");
    else
        stop_old_attempt(coord, rejoined);
}

static void take_over(struct coordinator *coord,
                      const struct rejoined *rejoined)
{
    const struct voter_set *set = quorum_set(coord, SET_CURRENT);
    int missing = set->size -
                  (voter_set_find_candidate(set, rejoined->exited_id) != NULL);

    for (EACH_MEMBER(member, &coord->roster))
        missing -= member->roles[SET_CURRENT].votes;
    coord->voters.ballot.ballot.silent_members += MAX(missing, 0);
    coord->took_over = true;
    coordinator_notify(coord, true, "%s takes over as the coordinator",
                       coord->embedding_member->joined.join.node);
    resume(coord, rejoined);
}

/*
 * A daemon that has only been overtaken by its substitute knows that the nodes
 * are still the ones that it chose. So one of them is enough, once the leases
 * that the substitute gave have ended.
 */
static void maybe_go_on_without_some(struct coordinator *coord,
                                     const struct rejoined *rejoined)
{
    const struct run_history *newest = &rejoined->newest->history;
    int64_t due_ms = rejoined->heard_ms + fenced_after_ms(newest->timeout_ms);

    if (!coord->voters.membership_id || coord->embedding_member ||
        !streq(coord->voters.membership_id, newest->membership_id))
        return;
    if (!coordinator_is_due(coord, due_ms))
        return;
    coord->voters.ballot.ballot.silent_members =
        newest->placement.members - rejoined->count;
    resume(coord, rejoined);
}

void recovery_maybe_resume(struct coordinator *coord)
{
    struct rejoined rejoined = count_rejoined(coord);

    if (!rejoined.newest)
        return;

    const struct run_history *newest = &rejoined.newest->history;
    coord->policy.under_daemon = rejoined.newest->under_daemon;
    if (coordinator_uses_ballots(coord)) {
        if (coord->embedding_member &&
            election_is_won(coord, newest->timeout_ms, rejoined.exited_id,
                            rejoined.exit_known_ms))
            take_over(coord, &rejoined);
    } else if (coord->policy.under_daemon) {
        if (rejoined.count == newest->placement.members ||
            (!coord->embedding_member && !coord->policy.independent_workers &&
             rejoined.count + rejoined.dropped == newest->placement.members))
            resume(coord, &rejoined);
        else
            maybe_go_on_without_some(coord, &rejoined);
    }
}
