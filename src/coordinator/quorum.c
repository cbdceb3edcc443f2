/*
 * Keeps a network partition from splitting a run into two that both go on.
 *
 * The voters are the members of the last attempt that ran. Where another
 * launcher could take over from us, we need a quorum of them both to start the
 * next attempt and to renew any lease. A quorum is more than half, or exactly
 * half with the tie breaker, which is rank 0's member. Two sides of a partition
 * cannot both have one. docs/failover.md has the whole argument.
 */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"

/*
 * No launcher takes over from a daemon. A run that tolerates no loss restarts
 * only with all its members, so it cannot split.
 */
static bool leases_need_quorum(const struct coordinator *coord)
{
    return coord->policy.tolerates_node_loss && coord->embedding_member &&
           coord->voters.size > 0;
}

/*
 * A daemon needs one voter too. The run may have ended under the substitute,
 * and the daemon must not then repeat it on the spares.
 */
static bool attempts_need_quorum(const struct coordinator *coord)
{
    return leases_need_quorum(coord) ||
           (coord->policy.tolerates_node_loss && !coord->embedding_member &&
            coord->roster.failover_candidate_count > 0);
}

bool quorum_is_reached(const struct coordinator *coord, int size, int votes,
                       bool with_tie_breaker)
{
    /* The daemon may go on with any one voter, so its substitute needs all. */
    if (coord->policy.under_daemon)
        return coord->embedding_member ? votes == size : votes > 0;
    return 2 * votes > size || (2 * votes == size && with_tie_breaker);
}

void quorum_set_voters(struct coordinator *coord, int size)
{
    strv_clear(&coord->voters.absent_ids);
    coord->voters = (struct voters){.size = size};
    for (EACH_MEMBER(member, &coord->roster)) {
        member->voter = member->active;
        member->tie_breaker = member->active && member->placement.index == 0;
    }
    quorum_measure_contact(coord);
}

void quorum_note_removal(struct coordinator *coord,
                         const struct member_record *member)
{
    struct voters *voters = &coord->voters;

    if (!member->voter)
        return;
    if (member->leaving_signal) {
        voters->delegated_votes++;
        voters->tie_breaker_delegated |= member->tie_breaker;
        return;
    }

    const char *id = strv_push(&voters->absent_ids, member->joined.join.id);
    if (member->tie_breaker)
        voters->absent_tie_breaker = id;
}

/* The id is erased, so that each absence gives the vote back only once. */
void quorum_note_return(struct coordinator *coord, struct member_record *member)
{
    struct voters *voters = &coord->voters;

    for (size_t i = 0; i < voters->absent_ids.count; i++) {
        char *id = voters->absent_ids.items[i];

        if (!streq(id, member->joined.join.id))
            continue;
        member->voter = true;
        member->tie_breaker = id == voters->absent_tie_breaker;
        *id = '\0';
    }
}

static bool have_quorum(const struct coordinator *coord, bool only_prepared)
{
    int votes = coord->voters.delegated_votes;
    bool with_tie_breaker = coord->voters.tie_breaker_delegated;

    for (EACH_MEMBER(member, &coord->roster)) {
        if (!member->voter ||
            (only_prepared && !member->prepared && !member->leaving_signal))
            continue;
        votes++;
        with_tie_breaker |= member->tie_breaker;
    }
    return quorum_is_reached(coord, coord->voters.size, votes,
                             with_tie_breaker);
}

bool quorum_has_prepared(const struct coordinator *coord)
{
    return !attempts_need_quorum(coord) || have_quorum(coord, true);
}

bool quorum_is_possible(const struct coordinator *coord)
{
    return !attempts_need_quorum(coord) || have_quorum(coord, false);
}

/*
 * Makes the voters fewer in the middle of an attempt, so that independent
 * workers can lose their nodes one by one. This is refused if the member may
 * still be alive and the rest are no quorum, since we may be the side cut off.
 * The rest must also have heard us lately. A minority could otherwise remove
 * the silent majority one voter at a time, and have a quorum at every step.
 */
bool quorum_remove_voter(struct coordinator *coord,
                         struct member_record *member, bool exited)
{
    bool voter = member->voter;
    bool is_heard = coord->voters.confirmed_ms >
                    coord->now_ms + coord->suspended_ms - coord->timeout_ms / 2;

    member->voter = false;
    if (!exited && !(is_heard && quorum_is_possible(coord))) {
        member->voter = voter;
        return false;
    }
    coord->voters.size -= voter;
    return true;
}

struct contact_time {
    int64_t ms;
    bool tie_breaker;
};

static int compare_latest_first(const void *a, const void *b)
{
    int64_t first = ((const struct contact_time *)a)->ms;
    int64_t second = ((const struct contact_time *)b)->ms;

    return (first < second) - (first > second);
}

/*
 * Finds the latest time at which a quorum is known to have heard us. With five
 * voters, that is the third latest of their contact times.
 */
void quorum_measure_contact(struct coordinator *coord)
{
    struct voters *voters = &coord->voters;
    int votes = voters->delegated_votes, count = 0;
    bool with_tie_breaker = voters->tie_breaker_delegated;

    voters->confirmed_ms = INT64_MAX;
    if (!leases_need_quorum(coord) ||
        quorum_is_reached(coord, coord->voters.size, votes, with_tie_breaker))
        return;

    struct contact_time *times =
        xcalloc(roster_count(&coord->roster), sizeof(*times));
    for (EACH_MEMBER(member, &coord->roster))
        if (member->voter)
            times[count++] = (struct contact_time){
                member->leaving_signal ? coord->now_ms + coord->suspended_ms
                                       : member->confirmed_ms,
                member->tie_breaker};
    qsort(times, count, sizeof(*times), compare_latest_first);
    voters->confirmed_ms = LONG_AGO_MS;
    for (int i = 0; i < count && voters->confirmed_ms == LONG_AGO_MS; i++) {
        with_tie_breaker |= times[i].tie_breaker;
        if (quorum_is_reached(coord, voters->size, ++votes, with_tie_breaker))
            voters->confirmed_ms = times[i].ms;
    }
    free(times);
}
