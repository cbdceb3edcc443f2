/*
 * Decides whether this launcher may take over a run, from the ballots of the
 * members that have joined it. It may when three things hold:
 *
 * 1. They are a quorum of the newest set of voters that any of them knows, and
 *    also of any next set that may have replaced that one. See voters.c.
 * 2. No worker can be left on the members that are missing.
 * 3. A quorum has confirmed a new term, and so will vote in no earlier one.
 *
 * The third comes last. A member that has only joined us may still go back to
 * the old coordinator, and then no worker notices that anything has happened.
 */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* The keeper of a killed launcher needs this long to kill the workers. */
#define CLEAN_UP_MS 200

static bool has_later_proposal(const struct ballot *a, const struct ballot *b)
{
    if (a->next.size == 0 || b->next.size == 0)
        return a->next.size > 0;
    if (a->next_term != b->next_term)
        return a->next_term > b->next_term;
    return a->next.number != b->next.number ? a->next.number > b->next.number
                                            : a->next_accepted;
}

/*
 * Takes the newest set, and the last proposal for the one after it. An earlier
 * proposal has not become current, or the later one would not have been made.
 */
static void adopt_newest_ballot(struct coordinator *coord)
{
    const struct ballot *newest = NULL;
    int term = coord->voters.ballot.ballot.term;

    for (EACH_MEMBER(member, &coord->roster)) {
        const struct ballot *ballot = ballot_of(&member->joined.join);

        if (!newest || ballot->current.number > newest->current.number ||
            (ballot->current.number == newest->current.number &&
             has_later_proposal(ballot, newest)))
            newest = ballot;
        term = MAX(term, ballot->term + 1);
    }
    if (!newest)
        return;

    struct message message = {.type = MESSAGE_BALLOT, .ballot = *newest};
    message.ballot.term = term;
    message.ballot.round = 1;
    message_replace(&coord->voters.ballot, &message);
    for (EACH_MEMBER(member, &coord->roster))
        for (enum which_set which = 0; which < WHICH_SET_COUNT; which++)
            member->roles[which] = ballot_role_in(
                ballot_of(&member->joined.join), quorum_set(coord, which));
}

/*
 * This asks for the member's vote in our term, or only tells it of the newest
 * set. Either way it keeps any proposal that still matters.
 */
static void send_ballot(struct coordinator *coord, struct member_record *member,
                        bool asks_for_vote)
{
    const struct ballot *ours = &coord->voters.ballot.ballot;
    struct ballot ballot = *ballot_of(&member->joined.join);
    int term = asks_for_vote ? ours->term : MAX(member->sent_term, ballot.term);

    if (!member->joined.join.rejoining ||
        (term == MAX(member->sent_term, ballot.term) &&
         ours->current.number <= MAX(member->sent_set, ballot.current.number)))
        return;
    if (ballot.current.number < ours->current.number) {
        ballot = (struct ballot){.current = ours->current};
        ballot.current.role = member->roles[SET_CURRENT];
    }
    ballot.round = ours->round;
    ballot.term = member->sent_term = term;
    ballot.coordinator_id = NULL;
    member->sent_set = ballot.current.number;
    coordinator_send(coord, member,
                     &(struct message){MESSAGE_BALLOT, .ballot = ballot});
}

static bool have_quorum(const struct coordinator *coord, voter_test_f agrees)
{
    const struct ballot *ballot = &coord->voters.ballot.ballot;

    return quorum_agrees(coord, SET_CURRENT, agrees) &&
           (!ballot->next_accepted || quorum_agrees(coord, SET_NEXT, agrees));
}

/*
 * A coordinator that a voter saw exit has no vote any more, so the second of
 * two nodes can go on alone. It may have accepted its last proposal all by
 * itself, so that one counts as accepted.
 */
static bool have_quorum_without_exited(struct coordinator *coord)
{
    struct ballot *ballot = &coord->voters.ballot.ballot;
    const struct run_history *latest = NULL;

    for (EACH_MEMBER(member, &coord->roster)) {
        const struct run_history *history = &member->joined.join.history;

        if (history->exited_id && (!latest || history->term > latest->term))
            latest = history;
    }
    if (!latest)
        return false;
    coord->voters.exited_id = xstrdup(latest->exited_id);
    ballot->next_accepted = ballot->next.size > 0;
    return have_quorum(coord, NULL);
}

static int64_t workers_gone_ms(const struct coordinator *coord,
                               int64_t timeout_ms, const char *exited_id,
                               int64_t exit_known_ms)
{
    int64_t heard_ms = LONG_AGO_MS;

    if (exited_id && quorum_has_all_working(coord, SET_CURRENT, exited_id) &&
        (!coord->voters.ballot.ballot.next_accepted ||
         quorum_has_all_working(coord, SET_NEXT, exited_id)))
        return exit_known_ms + CLEAN_UP_MS;
    for (EACH_MEMBER(member, &coord->roster))
        if (member->roles[SET_CURRENT].votes || member->roles[SET_NEXT].votes)
            heard_ms = MAX(heard_ms, member->last_coordinator_heard_ms);
    return heard_ms + fenced_after_ms(timeout_ms);
}

static bool has_voted(const struct coordinator *coord,
                      const struct member_record *member)
{
    return member->confirmed_term == coord->voters.ballot.ballot.term;
}

static void drop_unaccepted_proposal(struct coordinator *coord)
{
    struct message message = coord->voters.ballot;

    if (message.ballot.next_accepted)
        return;
    message.ballot.next = (struct voter_set){0};
    message_replace(&coord->voters.ballot, &message);
    for (EACH_MEMBER(member, &coord->roster))
        member->roles[SET_NEXT] = (struct voter_role){0};
}

/* exited_id is the last coordinator's if that is known to have exited. */
bool election_is_won(struct coordinator *coord, int64_t timeout_ms,
                     const char *exited_id, int64_t exit_known_ms)
{
    adopt_newest_ballot(coord);
    free(coord->voters.exited_id);
    coord->voters.exited_id = NULL;
    if (quorum_set(coord, SET_CURRENT)->size == 0)
        return false;

    int64_t due_ms =
        have_quorum(coord, NULL) || have_quorum_without_exited(coord)
            ? workers_gone_ms(coord, timeout_ms, exited_id, exit_known_ms)
            : NEVER;
    bool old_workers_are_gone = coordinator_is_due(coord, due_ms);
    for (EACH_MEMBER(member, &coord->roster))
        send_ballot(coord, member, old_workers_are_gone);
    if (!old_workers_are_gone || !have_quorum(coord, has_voted))
        return false;
    drop_unaccepted_proposal(coord);
    return true;
}
