/*
 * Counts votes, so that a network partition cannot split a run into two that
 * both go on. docs/failover.md has the whole argument.
 *
 * Where another launcher could take over from us, a quorum is either all the
 * working voters, or most of the voters with a working one among them. Exactly
 * half count as most if they have the tie breaker. Any two quorums of one set
 * share a member, so two sides of a partition cannot both have one.
 */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

const struct ballot *ballot_of(const struct join *join)
{
    static const struct ballot none;

    return join->history.ballot.count ? join->history.ballot.items : &none;
}

/* A member that was never told of a set has no vote in it. */
struct voter_role ballot_role_in(const struct ballot *ballot,
                                 const struct voter_set *set)
{
    const struct voter_set *own = ballot->current.number == set->number
                                      ? &ballot->current
                                      : &ballot->next;

    return own->number == set->number && own->term == set->term
               ? own->role
               : (struct voter_role){0};
}

const struct voter_set *quorum_set(const struct coordinator *coord,
                                   enum which_set which)
{
    const struct ballot *ballot = &coord->voters.ballot.ballot;

    return which == SET_CURRENT ? &ballot->current : &ballot->next;
}

static void add_vote(struct votes *votes, struct voter_role role)
{
    votes->all += role.votes;
    votes->working += role.works;
    votes->with_tie_breaker |= role.breaks_ties;
}

/* The votes of the whole set, but for a candidate that has exited. */
static struct votes count_possible(const struct voter_set *set,
                                   const char *exited_id)
{
    const struct failover_candidate *exited =
        voter_set_find_candidate(set, exited_id);

    return (struct votes){.all = set->size - (exited != NULL),
                          .working = set->working - (exited && exited->works)};
}

static bool is_quorum(const struct coordinator *coord, struct votes votes,
                      struct votes possible)
{
    bool is_most = 2 * votes.all > possible.all ||
                   (2 * votes.all == possible.all && votes.with_tie_breaker);

    /* A daemon may go on with any one voter, so its substitute needs all. */
    if (coord->policy.under_daemon)
        return votes.all >= (coord->embedding_member ? possible.all : 1);
    if (possible.working <= 0)
        return is_most;
    return votes.working >= possible.working || (is_most && votes.working > 0);
}

static struct votes count_votes(const struct coordinator *coord,
                                enum which_set which, voter_test_f agrees)
{
    struct votes votes = coord->voters.delegated[which];

    for (EACH_MEMBER(member, &coord->roster))
        if (!agrees || agrees(coord, member))
            add_vote(&votes, member->roles[which]);
    return votes;
}

/* Whether the members that meet the test are a quorum. NULL counts them all. */
bool quorum_agrees(const struct coordinator *coord, enum which_set which,
                   voter_test_f agrees)
{
    const struct voter_set *set = quorum_set(coord, which);

    return set->size == 0 ||
           is_quorum(coord, count_votes(coord, which, agrees),
                     count_possible(set, coord->voters.exited_id));
}

bool quorum_has_all_working(const struct coordinator *coord,
                            enum which_set which, const char *exited_id)
{
    return count_votes(coord, which, NULL).working >=
           count_possible(quorum_set(coord, which), exited_id).working;
}

/* The caller knows that this member can never vote for another coordinator. */
void quorum_delegate(struct coordinator *coord,
                     const struct member_record *member)
{
    for (enum which_set which = 0; which < WHICH_SET_COUNT; which++)
        add_vote(&coord->voters.delegated[which], member->roles[which]);
}

/*
 * No launcher takes over from a daemon. A run that tolerates no loss restarts
 * only with all its members, so it cannot split.
 */
static bool leases_need_quorum(const struct coordinator *coord)
{
    return coord->policy.tolerates_node_loss && coord->embedding_member &&
           quorum_set(coord, SET_CURRENT)->size > 0;
}

struct contact_time {
    int64_t ms;
    struct voter_role role;
};

static int compare_latest_first(const void *a, const void *b)
{
    int64_t first = ((const struct contact_time *)a)->ms;
    int64_t second = ((const struct contact_time *)b)->ms;

    return (first < second) - (first > second);
}

/* With five working voters, this is the third latest of their times. */
static int64_t find_when_quorum_heard_us(const struct coordinator *coord)
{
    struct votes votes = coord->voters.delegated[SET_CURRENT];
    struct votes possible =
        count_possible(quorum_set(coord, SET_CURRENT), coord->voters.exited_id);
    int64_t confirmed_ms = coordinator_real_ms(coord);
    struct contact_time *times =
        xcalloc(roster_count(&coord->roster) + 1, sizeof(*times));
    int count = 0;

    /* A member that is leaving dials no other coordinator. */
    for (EACH_MEMBER(member, &coord->roster))
        if (member->roles[SET_CURRENT].votes)
            times[count++] = (struct contact_time){
                member->leaving_signal ? confirmed_ms : member->confirmed_ms,
                member->roles[SET_CURRENT]};
    qsort(times, count, sizeof(*times), compare_latest_first);
    for (int i = 0; i < count && !is_quorum(coord, votes, possible); i++) {
        add_vote(&votes, times[i].role);
        confirmed_ms = times[i].ms;
    }
    free(times);
    return is_quorum(coord, votes, possible) ? confirmed_ms : LONG_AGO_MS;
}

void quorum_measure_contact(struct coordinator *coord)
{
    struct voters *voters = &coord->voters;

    if (!leases_need_quorum(coord)) {
        voters->confirmed_ms = INT64_MAX;
        voters->quorum_ms = coord->now_ms;
        return;
    }
    voters->confirmed_ms = find_when_quorum_heard_us(coord);
    voters->quorum_ms =
        MAX(voters->quorum_ms, voters->confirmed_ms - coord->suspended_ms);
}

/* Whether every lease that we have given has ended for lack of a quorum. */
bool quorum_is_lost(const struct coordinator *coord)
{
    return leases_need_quorum(coord) &&
           coord->now_ms - coord->voters.quorum_ms >=
               fenced_after_ms(coord->timeout_ms);
}
