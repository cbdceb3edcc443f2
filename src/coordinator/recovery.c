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
    bool with_lowest;
    bool coordinator_exited;
    int64_t heard_ms; /* the latest that a voter had from a coordinator */
};

/* A successor cannot know whether an attempt that nobody saw run has begun. */
static const struct join *find_newest(const struct run *run)
{
    const struct join *newest = NULL;

    for (EACH_SEAT(seat, &run->roster)) {
        const struct join *join = &seat->joined.join;

        if (join->veteran && !join->standby &&
            (join->confirmed || join->under_daemon) &&
            (!newest || join->attempt > newest->attempt ||
             (join->attempt == newest->attempt && join->confirmed)))
            newest = join;
    }
    return newest;
}

static bool took_part(const struct run *run, const struct join *join,
                      const struct join *newest)
{
    return join->veteran && !join->standby &&
           (!run->flexible ||
            (text_equal(join->epoch, newest->epoch) &&
             (join->under_daemon || join->attempt == newest->attempt)));
}

static struct tally count_votes(const struct run *run)
{
    struct tally tally = {find_newest(run), .heard_ms = NO_CONTACT};

    for (EACH_SEAT(seat, &run->roster)) {
        const struct join *join = &seat->joined.join;

        if (!tally.newest || !took_part(run, join, tally.newest))
            continue;
        tally.votes++;
        tally.with_lowest |= join->placement.index == 0;
        tally.coordinator_exited |= join->coordinator_exited;
        tally.heard_ms = MAX(tally.heard_ms, seat->orphaned_ms);
    }
    return tally;
}

static void inherit(struct run *run, const struct tally *tally)
{
    const struct join *newest = tally->newest;

    run->attempt = newest->attempt;
    run->restarts = newest->restarts;
    run->timeout_ms = newest->timeout_ms;
    run->lineage = xstrdup(newest->lineage);
    run->epoch = xstrdup(newest->epoch);
    run->active_seats = tally->votes;
    run->active_heard_ms = run->now_ms;
    for (EACH_SEAT(seat, &run->roster)) {
        seat->active = took_part(run, &seat->joined.join, newest);
        if (seat->active)
            seat->node->slot = seat->placement.group_rank;
    }
    roster_sort(&run->roster);
    quorum_enrol(run, newest->placement.members);
}

static void take_over(struct run *run, const struct tally *tally,
                      bool has_quorum)
{
    const char *node = tally->newest->coordinator_node;
    char *message = xasprintf(
        "lost the coordinator on %s: %s", node ? node : "its node",
        tally->coordinator_exited ? LAUNCHER_EXITED : "it has gone silent");
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, node, message, tally->heard_ms);

    inherit(run, tally);
    if (has_quorum && !quorum_is_possible(run))
        quorum_enrol(run, tally->votes);
    if (has_quorum && run->roster.spares > 0)
        run->electorate.return_due_ms = run->now_ms + SPARES_RETURN_MS;
    run->took_over = true;
    run->progress.lost_node = true;
    cause.final = false;
    cause_keep_better(&run->progress.cause, &cause);
    if (has_quorum)
        run_notify(run, true, "%s takes over as the coordinator",
                   run->host->joined.join.node);
    run_enter(run, PHASE_STOPPING);
    free(message);
}

static void consider_taking_over(struct run *run, const struct tally *tally)
{
    const struct placement *placement = &tally->newest->placement;
    bool rest_is_dead =
        tally->coordinator_exited &&
        tally->votes >= placement->members - placement->host_is_member;
    int64_t due_ms =
        tally->heard_ms + (rest_is_dead
                               ? CLEAN_UP_MS
                               : fenced_after_ms(tally->newest->timeout_ms));

    run->electorate.size = placement->members;

    bool has_quorum = quorum_is(run, tally->votes, tally->with_lowest);
    run->electorate.size = 0;
    /* No other side can exist, and shards can do with any number of nodes. */
    has_quorum |= run->has_shards && rest_is_dead;
    /* Without a quorum there is no next attempt, but a prompt verdict. */
    if (!has_quorum && !rest_is_dead)
        return;
    if (run->now_ms >= due_ms)
        take_over(run, tally, has_quorum);
    else
        run_wake_at(run, due_ms);
}

void gathering_consider(struct run *run)
{
    struct tally tally = count_votes(run);

    if (!tally.newest)
        return;
    run->under_daemon = tally.newest->under_daemon;
    if (!run->under_daemon) {
        if (run->flexible && run->host)
            consider_taking_over(run, &tally);
    } else if (tally.votes == tally.newest->placement.members) {
        inherit(run, &tally);
        run_enter(run, PHASE_PREPARING);
    }
}
