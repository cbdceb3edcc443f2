/*
 * Keeps the set of voters equal to the members of the run, as they come and go.
 *
 * The rule is that the voters change only with a quorum of the old ones. A
 * change takes three ballots, so that we may be lost after any of them:
 *
 * 1. We propose the next set, and every voter of it confirms its role.
 * 2. We mark it as accepted, and a quorum of the current set confirms that.
 * 3. It becomes the current set.
 *
 * A launcher that takes over and finds an accepted set must assume that we have
 * reached the third step. Thanks to the first step it can count that set's
 * votes too. election.c is that other side.
 *
 * Under a daemon there are no ballots. Its voters are simply the members of the
 * last attempt that ran.
 */
#include <stdlib.h>

#include "src/coordinator/addresses.h"
#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"

static struct ballot *our_ballot(struct coordinator *coord)
{
    return &coord->voters.ballot.ballot;
}

static bool sends_ballots(const struct coordinator *coord)
{
    return coordinator_uses_ballots(coord) && coord->embedding_member &&
           coord->run_instance_id && coord->phase != PHASE_OVER;
}

void voters_send(struct coordinator *coord, struct member_record *member)
{
    struct message message = coord->voters.ballot;
    struct ballot *ballot = &message.ballot;

    if (!sends_ballots(coord) || ballot->current.size + ballot->next.size == 0)
        return;
    ballot->current.role = member->roles[SET_CURRENT];
    ballot->next.role = member->roles[SET_NEXT];
    ballot->coordinator_id = coord->embedding_member->joined.join.id;
    if (ballot->next.size == 0)
        ballot->round = 0;
    coordinator_send(coord, member, &message);
}

static void send_new_round(struct coordinator *coord)
{
    our_ballot(coord)->round++;
    for (EACH_MEMBER(member, &coord->roster))
        voters_send(coord, member);
}

/* This finishes any change of voters that the last coordinator had accepted. */
void voters_begin_term(struct coordinator *coord)
{
    our_ballot(coord)->next_term = our_ballot(coord)->term;
    coord->voters.quorum_ms = coord->now_ms;
    quorum_measure_contact(coord);
    send_new_round(coord);
}

/*
 * A member that is leaving stays a voter until its processes are gone, so that
 * a launcher that takes over meanwhile waits for them.
 */
static struct voter_role wanted_role(const struct coordinator *coord,
                                     const struct member_record *member)
{
    bool votes = !member->leaving_signal ||
                 (member->active && !member->all_processes_gone);
    bool works = votes && member->active;

    return (struct voter_role){votes, works,
                               works && member == coord->roster.members};
}

/*
 * A new spare does not outdate a proposal, or a stream of them would stall it.
 */
static bool is_up_to_date(const struct coordinator *coord, enum which_set which)
{
    const struct voter_set *set = quorum_set(coord, which);
    int size = 0;

    for (EACH_MEMBER(member, &coord->roster)) {
        struct voter_role wanted = wanted_role(coord, member);
        struct voter_role role = member->roles[which];

        if (which == SET_NEXT && !role.votes && !wanted.works)
            continue;
        if (role.votes != wanted.votes || role.works != wanted.works ||
            role.breaks_ties != wanted.breaks_ties)
            return false;
        size += role.votes;
    }
    return size == set->size;
}

struct candidate_choice {
    struct failover_candidate items[MAX_FAILOVER_CANDIDATES];
    struct strv addresses;
};

static void add_candidate(const struct coordinator *coord,
                          const struct member_record *member,
                          struct voter_set *set,
                          struct candidate_choice *choice)
{
    if (!member || !member->roles[SET_NEXT].votes ||
        set->candidates.count == MAX_FAILOVER_CANDIDATES ||
        voter_set_find_candidate(set, member->joined.join.id))
        return;
    choice->items[set->candidates.count++] = (struct failover_candidate){
        member->joined.join.id,
        strv_take(&choice->addresses,
                  addresses_of_member(&coord->roster, &member->joined.join)),
        member->listen_port, member->roles[SET_NEXT].works};
}

/*
 * The candidates keep their order from set to set. So a member that has been
 * away, and has an old list, still looks in the same places as the others.
 */
static void choose_candidates(const struct coordinator *coord,
                              struct voter_set *set,
                              struct candidate_choice *choice)
{
    const struct voter_set *current = quorum_set(coord, SET_CURRENT);

    set->candidates.items = choice->items;
    if (!voter_set_find_candidate(current,
                                  coord->embedding_member->joined.join.id))
        add_candidate(coord, coord->embedding_member, set, choice);
    for (size_t i = 0; i < current->candidates.count; i++)
        add_candidate(
            coord, roster_find(&coord->roster, current->candidates.items[i].id),
            set, choice);
    for (EACH_MEMBER(member, &coord->roster))
        if (member->joined.join.task == 0)
            add_candidate(coord, member, set, choice);
    for (EACH_MEMBER(member, &coord->roster))
        add_candidate(coord, member, set, choice);
}

static void propose(struct coordinator *coord)
{
    struct message message = coord->voters.ballot;
    struct ballot *ballot = &message.ballot;
    struct candidate_choice choice = {0};

    ballot->next = (struct voter_set){
        .term = ballot->term,
        .number = MAX(ballot->current.number, ballot->next.number) + 1};
    ballot->next_term = ballot->term;
    for (EACH_MEMBER(member, &coord->roster)) {
        member->roles[SET_NEXT] = wanted_role(coord, member);
        ballot->next.size += member->roles[SET_NEXT].votes;
        ballot->next.working += member->roles[SET_NEXT].works;
    }
    choose_candidates(coord, &ballot->next, &choice);
    message_replace(&coord->voters.ballot, &message);
    strv_clear(&choice.addresses);
    coord->voters.delegated[SET_NEXT] = (struct votes){0};
    send_new_round(coord);
}

static void make_next_current(struct coordinator *coord)
{
    struct message message = coord->voters.ballot;
    struct votes *delegated = coord->voters.delegated;

    message.ballot.current = message.ballot.next;
    message.ballot.next = (struct voter_set){0};
    message.ballot.next_accepted = false;
    message_replace(&coord->voters.ballot, &message);
    delegated[SET_CURRENT] = delegated[SET_NEXT];
    delegated[SET_NEXT] = (struct votes){0};
    for (EACH_MEMBER(member, &coord->roster)) {
        member->roles[SET_CURRENT] = member->roles[SET_NEXT];
        member->roles[SET_NEXT] = (struct voter_role){0};
    }
    quorum_measure_contact(coord);
    send_new_round(coord);
}

/* A member that is leaving dials no other coordinator, so it agrees to all. */
static bool has_confirmed(const struct coordinator *coord,
                          const struct member_record *member)
{
    return member->leaving_signal ||
           member->confirmed_round == coord->voters.ballot.ballot.round;
}

static bool all_know_their_roles(const struct coordinator *coord)
{
    for (EACH_MEMBER(member, &coord->roster))
        if (member->roles[SET_NEXT].votes && !has_confirmed(coord, member))
            return false;
    return true;
}

static bool wants_any_voter(const struct coordinator *coord)
{
    for (EACH_MEMBER(member, &coord->roster))
        if (wanted_role(coord, member).votes)
            return true;
    return false;
}

/* This looks at every member, so it runs in a tick and not for each message. */
void voters_advance(struct coordinator *coord)
{
    struct ballot *ballot = our_ballot(coord);

    if (!sends_ballots(coord))
        return;
    if (ballot->next.size > 0 && !ballot->next_accepted &&
        is_up_to_date(coord, SET_NEXT) && all_know_their_roles(coord)) {
        ballot->next_accepted = true;
        if (ballot->current.size > 0)
            send_new_round(coord);
    }
    if (ballot->next_accepted &&
        quorum_agrees(coord, SET_CURRENT, has_confirmed))
        make_next_current(coord);
    if (!ballot->next_accepted && wants_any_voter(coord) &&
        !is_up_to_date(coord, ballot->next.size > 0 ? SET_NEXT : SET_CURRENT))
        propose(coord);
}

void voters_handle_confirmation(struct coordinator *coord,
                                struct member_record *member,
                                const struct ballot *confirmation)
{
    member->confirmed_term = confirmation->term;
    member->confirmed_round = confirmation->round;
    coordinator_wake_at(coord, coord->now_ms);
}

bool voters_are_settled(const struct coordinator *coord)
{
    return quorum_set(coord, SET_NEXT)->size == 0 &&
           is_up_to_date(coord, SET_CURRENT);
}

static bool has_prepared(const struct coordinator *coord,
                         const struct member_record *member)
{
    return member->prepared || member->leaving_signal;
}

bool voters_allow_start(const struct coordinator *coord)
{
    bool has_next = quorum_set(coord, SET_NEXT)->size > 0;

    /*
     * A daemon needs one voter. The run may have gone on under the substitute,
     * and the daemon must not then repeat it on the spares.
     */
    if (!coordinator_uses_ballots(coord) || !coord->embedding_member)
        return !(coord->embedding_member || coord->roster.has_substitute) ||
               quorum_agrees(coord, SET_CURRENT, has_prepared);
    /*
     * A launcher that takes over waits only for the leases of working voters,
     * and learns of this attempt from any one of them.
     */
    if (quorum_set(coord, SET_CURRENT)->working != coord->active_members)
        return false;
    for (EACH_ACTIVE_MEMBER(member, &coord->roster))
        if (!member->roles[SET_CURRENT].works ||
            (has_next && !member->roles[SET_NEXT].works))
            return false;
    return true;
}

/* Whether this member has given its vote to a later coordinator than us. */
bool voters_are_superseded(const struct coordinator *coord,
                           const struct join *join)
{
    const struct ballot *ours = &coord->voters.ballot.ballot;
    const struct ballot *theirs = ballot_of(join);

    /*
     * The promises of a member that our set has left behind no longer matter.
     */
    bool is_outside = !ballot_role_in(theirs, &ours->current).votes &&
                      (theirs->current.number < ours->current.number ||
                       theirs->next.size == 0);

    return theirs->current.number > ours->current.number ||
           (theirs->term > ours->term && !is_outside);
}

/*
 * A voter that was lost has its vote again, unless the set has changed since.
 */
void voters_note_arrival(struct coordinator *coord,
                         struct member_record *member)
{
    const struct join *join = &member->joined.join;
    struct ballot *ballot = our_ballot(coord);

    ballot->silent_members -= join->rejoining && ballot->silent_members > 0;
    if (coordinator_uses_ballots(coord)) {
        for (enum which_set which = 0; which < WHICH_SET_COUNT; which++)
            member->roles[which] =
                ballot_role_in(ballot_of(join), quorum_set(coord, which));
        voters_send(coord, member);
    } else {
        member->roles[SET_CURRENT].votes =
            join->rejoining && coord->voters.membership_id &&
            (streq(join->history.ran_membership_id,
                   coord->voters.membership_id) ||
             (!join->history.standby &&
              streq(join->history.membership_id, coord->voters.membership_id)));
    }
}

void voters_set_for_daemon(struct coordinator *coord, int size)
{
    if (!coord->policy.tolerates_node_loss)
        return;
    our_ballot(coord)->current.size = size;
    coord->voters.delegated[SET_CURRENT] = (struct votes){0};
    free(coord->voters.membership_id);
    coord->voters.membership_id = xstrdup(coord->membership_id);
    for (EACH_MEMBER(member, &coord->roster))
        member->roles[SET_CURRENT].votes = member->active;
    coord->voters.quorum_ms = coord->now_ms;
    quorum_measure_contact(coord);
}
