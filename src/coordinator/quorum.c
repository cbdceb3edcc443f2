/*
 * Never two worlds. Where another launcher could take over from us, we need a
 * quorum of the last attempt both to start the next and to renew any lease.
 */
#include <stdlib.h>

#include "src/coordinator/state.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* Nobody takes over from a daemon, and a fixed run restarts only with all. */
static bool is_needed(const struct coordinator *coord)
{
    return coord->tolerates_node_loss && coord->embedding_member &&
           coord->voters.size > 0;
}

/* Its stand-in may have ended the run, which spares must not then repeat. */
static bool needs_a_witness(const struct coordinator *coord)
{
    return coord->tolerates_node_loss && !coord->embedding_member &&
           coord->roster.failover_candidate_count > 0;
}

bool quorum_is_reached(const struct coordinator *coord, int votes,
                       bool with_tie_breaker)
{
    int size = coord->voters.size;

    /* The daemon may go on with any one member, so its stand-in needs all. */
    if (coord->under_daemon)
        return coord->embedding_member ? votes == size : votes > 0;
    return 2 * votes > size || (2 * votes == size && with_tie_breaker);
}

void quorum_set_voters(struct coordinator *coord, int size)
{
    strv_clear(&coord->voters.absent);
    coord->voters = (struct voters){.size = size};
    for (EACH_MEMBER(member, &coord->roster)) {
        member->voter = member->active;
        member->tie_breaker = member->active && member->placement.index == 0;
    }
    quorum_measure_contact(coord);
}

void quorum_note_leaving(struct coordinator *coord,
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

    const char *id = strv_push(&voters->absent, member->joined.join.id);
    if (member->tie_breaker)
        voters->absent_tie_breaker = id;
}

/* Each absence gives the vote back once. */
void quorum_note_return(struct coordinator *coord, struct member_record *member)
{
    struct voters *voters = &coord->voters;

    for (size_t i = 0; i < voters->absent.count; i++) {
        char *id = voters->absent.items[i];

        if (!streq(id, member->joined.join.id))
            continue;
        member->voter = true;
        member->tie_breaker = id == voters->absent_tie_breaker;
        *id = '\0';
    }
}

static bool count(const struct coordinator *coord, bool only_acked)
{
    int votes = coord->voters.delegated_votes;
    bool with_tie_breaker = coord->voters.tie_breaker_delegated;

    for (EACH_MEMBER(member, &coord->roster)) {
        if (!member->voter ||
            (only_acked && !member->acked && !member->leaving_signal))
            continue;
        votes++;
        with_tie_breaker |= member->tie_breaker;
    }
    return quorum_is_reached(coord, votes, with_tie_breaker);
}

bool quorum_has_acked(const struct coordinator *coord)
{
    return !(is_needed(coord) || needs_a_witness(coord)) || count(coord, true);
}

bool quorum_is_possible(const struct coordinator *coord)
{
    return !(is_needed(coord) || needs_a_witness(coord)) || count(coord, false);
}

/* So that a run can lose its nodes one by one. A minority may not do this. */
bool quorum_remove_voter(struct coordinator *coord,
                         struct member_record *member, bool exited)
{
    bool voter = member->voter;

    member->voter = false;
    if (!exited && !quorum_is_possible(coord)) {
        member->voter = voter;
        return false;
    }
    coord->voters.size -= voter;
    return true;
}

struct contact_time {
    int64_t ms;
    bool lowest;
};

static int compare_latest_first(const void *a, const void *b)
{
    int64_t first = ((const struct contact_time *)a)->ms;
    int64_t second = ((const struct contact_time *)b)->ms;

    return (first < second) - (first > second);
}

void quorum_measure_contact(struct coordinator *coord)
{
    struct voters *voters = &coord->voters;
    int votes = voters->delegated_votes, count = 0;
    bool with_tie_breaker = voters->tie_breaker_delegated;

    voters->contact_ms = INT64_MAX;
    if (!is_needed(coord) || quorum_is_reached(coord, votes, with_tie_breaker))
        return;

    struct contact_time *times =
        xcalloc(roster_count(&coord->roster), sizeof(*times));
    for (EACH_MEMBER(member, &coord->roster))
        if (member->voter)
            times[count++] = (struct contact_time){
                member->leaving_signal ? coord->now_ms + coord->suspended_ms
                                       : member->contact_ms,
                member->tie_breaker};
    qsort(times, count, sizeof(*times), compare_latest_first);
    voters->contact_ms = NO_CONTACT;
    for (int i = 0; i < count && voters->contact_ms == NO_CONTACT; i++) {
        with_tie_breaker |= times[i].lowest;
        if (quorum_is_reached(coord, ++votes, with_tie_breaker))
            voters->contact_ms = times[i].ms;
    }
    free(times);
}
