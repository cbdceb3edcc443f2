/*
 * Members that ran under another coordinator bring the run with them. A daemon
 * and its stand-in wait for all, and go on as before. A successor waits for a
 * quorum and for the leases of the rest to end, and starts another attempt.
 */
#include <stdlib.h>

#include "src/coordinator/state.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* For the keeper of a launcher that was killed. */
#define CLEAN_UP_MS 200
/* A successor takes office without the spares, which may be dialling still. */
#define SPARES_RETURN_MS 3000

struct tally {
    const struct join *newest;
    int votes;
    bool with_tie_breaker;
    bool coordinator_exited;
    int64_t heard_ms; /* the latest that a voter had from a coordinator */
};

/* A successor cannot know whether an attempt that nobody saw run has begun. */
static const struct join *find_newest(const struct coordinator *coord)
{
    const struct join *newest = NULL;

    for (EACH_MEMBER(member, &coord->roster)) {
        const struct join *join = &member->joined.join;

        if (join->rejoining && !join->history.standby &&
            (join->history.attempt_ran || join->under_daemon) &&
            (!newest || join->history.attempt > newest->history.attempt ||
             (join->history.attempt == newest->history.attempt &&
              join->history.attempt_ran)))
            newest = join;
    }
    return newest;
}

static bool took_part(const struct coordinator *coord, const struct join *join,
                      const struct join *newest)
{
    return join->rejoining && !join->history.standby &&
           (!coord->tolerates_node_loss ||
            (streq(join->history.membership_id,
                   newest->history.membership_id) &&
             (join->under_daemon ||
              join->history.attempt == newest->history.attempt)));
}

static struct tally count_votes(const struct coordinator *coord)
{
    struct tally tally = {find_newest(coord), .heard_ms = NO_CONTACT};

    for (EACH_MEMBER(member, &coord->roster)) {
        const struct join *join = &member->joined.join;

        if (!tally.newest || !took_part(coord, join, tally.newest))
            continue;
        tally.votes++;
        tally.with_tie_breaker |= join->history.placement.index == 0;
        tally.coordinator_exited |= join->history.coordinator_exited;
        tally.heard_ms = MAX(tally.heard_ms, member->last_coordinator_heard_ms);
    }
    return tally;
}

static void inherit(struct coordinator *coord, const struct tally *tally)
{
    const struct join *newest = tally->newest;

    coord->attempt = newest->history.attempt;
    coord->restarts = newest->history.restarts;
    coord->timeout_ms = newest->history.timeout_ms;
    coord->run_instance_id = xstrdup(newest->history.run_instance_id);
    coord->membership_id = xstrdup(newest->history.membership_id);
    coord->active_members = tally->votes;
    coord->active_heard_ms = coord->now_ms;
    for (EACH_MEMBER(member, &coord->roster)) {
        member->active = took_part(coord, &member->joined.join, newest);
        if (member->active)
            member->node->position = member->placement.group_rank;
    }
    roster_sort(&coord->roster);
    quorum_set_voters(coord, newest->history.placement.members);
}

static void take_over(struct coordinator *coord, const struct tally *tally,
                      bool has_quorum)
{
    const char *node = tally->newest->history.coordinator_node;
    char *message = xasprintf(
        "lost the coordinator on %s: %s", node ? node : "its node",
        tally->coordinator_exited ? LAUNCHER_EXITED : "it has gone silent");
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, node, message, tally->heard_ms);

    inherit(coord, tally);
    if (has_quorum && !quorum_is_possible(coord))
        quorum_set_voters(coord, tally->votes);
    if (has_quorum && coord->roster.spares > 0)
        coord->voters.return_deadline_ms = coord->now_ms + SPARES_RETURN_MS;
    coord->took_over = true;
    coord->current.lost_node = true;
    cause.final = false;
    cause_keep_better(&coord->current.cause, &cause);
    if (has_quorum)
        coordinator_notify(coord, true, "%s takes over as the coordinator",
                           coord->embedding_member->joined.join.node);
    phase_enter(coord, PHASE_STOPPING);
    free(message);
}

static void consider_taking_over(struct coordinator *coord,
                                 const struct tally *tally)
{
    const struct placement *placement = &tally->newest->history.placement;
    bool rest_is_dead =
        tally->coordinator_exited &&
        tally->votes >= placement->members - placement->coordinator_has_ranks;
    int64_t deadline_ms =
        tally->heard_ms +
        (rest_is_dead ? CLEAN_UP_MS
                      : fenced_after_ms(tally->newest->history.timeout_ms));

    coord->voters.size = placement->members;

    bool has_quorum =
        quorum_is_reached(coord, tally->votes, tally->with_tie_breaker);
    coord->voters.size = 0;
    /* No other side can exist, and shards can do with any number of nodes. */
    has_quorum |= coord->has_shards && rest_is_dead;
    /* Without a quorum there is no next attempt, but a prompt verdict. */
    if (!has_quorum && !rest_is_dead)
        return;
    if (coord->now_ms >= deadline_ms)
        take_over(coord, tally, has_quorum);
    else
        coordinator_wake_at(coord, deadline_ms);
}

void recovery_maybe_resume(struct coordinator *coord)
{
    struct tally tally = count_votes(coord);

    if (!tally.newest)
        return;
    coord->under_daemon = tally.newest->under_daemon;
    if (!coord->under_daemon) {
        if (coord->tolerates_node_loss && coord->embedding_member)
            consider_taking_over(coord, &tally);
    } else if (tally.votes == tally.newest->history.placement.members) {
        inherit(coord, &tally);
        phase_enter(coord, PHASE_STARTING);
    }
}
