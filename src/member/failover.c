/*
 * Decides whom a member dials when it has no coordinator, and whom it stays
 * with.
 *
 * The rule is that members which can reach each other end up at the same
 * launcher. A coordinator that is running the run beats any candidate, and
 * among candidates the first in the list wins. So a member keeps dialing all
 * that are better than the one it has. A candidate that has no better one dials
 * the worse ones too, since one of them may have taken over while it was cut
 * off.
 *
 * Under a daemon the only candidate is the substitute, and the daemon is
 * better.
 */
#include <assert.h>

#include "src/member/member_internal.h"
#include "src/util/clock.h"
#include "src/util/str.h"

/* TCP retries ever more rarely, so a silent connection is replaced. */
#define REDIAL_AFTER_MAX_MS 10000
/*
 * After this long without an answer, the coordinator's node may have rebooted.
 */
#define UNANSWERED_MS 600
#define ALL_CALL_UP_TO 32
#define NOT_LISTED (MAX_FAILOVER_CANDIDATES + 1)

int64_t failover_redial_after_ms(const struct member *member)
{
    return MIN(link_timeout_ms(member) / 3, REDIAL_AFTER_MAX_MS);
}

static struct failover_candidate_list candidates_of(const struct member *member)
{
    const struct ballot *ballot = &member->link.ballot.ballot;

    if (!member->link.under_daemon)
        return ballot->current.size > 0 ? ballot->current.candidates
                                        : ballot->next.candidates;
    /*
     * A daemon may replace the only node of an attempt, so that node must not
     * use the substitute that it remembers from a larger one.
     */
    if (member->tolerates_node_loss &&
        member->latest.run_state.placement.group_world_size == 1)
        return (struct failover_candidate_list){0};
    return member->link.substitutes.run_state.substitutes;
}

int failover_candidate_count(const struct member *member)
{
    return (int)MIN(candidates_of(member).count, MAX_FAILOVER_CANDIDATES);
}

static int position_of(const struct member *member, const char *id)
{
    for (int i = 0; i < failover_candidate_count(member); i++)
        if (streq(candidates_of(member).items[i].id, id))
            return i + 1;
    return NOT_LISTED;
}

const char *failover_id_of(const struct member *member, int index)
{
    return index == CURRENT_COORDINATOR
               ? member->link.coordinator_id
               : candidates_of(member).items[index - 1].id;
}

struct candidate member_candidate(const struct member *member, int index)
{
    struct failover_candidate_list list = candidates_of(member);

    assert(index >= 1 && (size_t)index <= list.count && list.items);

    struct failover_candidate listed = list.items[index - 1];
    return (struct candidate){listed.address, listed.port,
                              .own = streq(listed.id, member->joined.join.id)};
}

bool failover_has_election(const struct member *member)
{
    return !member->link.under_daemon && failover_candidate_count(member) > 0;
}

/* The time from which we dial the failover candidates. */
int64_t failover_from_ms(const struct member *member)
{
    const struct coordinator_link *link = &member->link;

    if (link->coordinator_exited || link->has_left_current)
        return INT64_MIN;
    return link->heard_ms + failover_redial_after_ms(member);
}

bool failover_is_signalled(const struct member *member)
{
    return member->state.signal || member->latest.run_state.signal;
}

/*
 * While the substitute serves us, only its own member dials the daemon, and
 * then takes all of us along. So no member can miss a verdict of the
 * substitute.
 */
static bool wants_under_daemon(const struct member *member, int index)
{
    const struct coordinator_link *link = &member->link;

    if (index != CURRENT_COORDINATOR)
        return !link->connected && index <= failover_candidate_count(member) &&
               member->now_ms >= failover_from_ms(member);
    if (member->now_ms < link->backoff_until_ms)
        return false;
    return !link->connected || (!link->peer_is_current &&
                                (link->peer_is_own || !link->peer_coordinates));
}

static bool wants_in_election(const struct member *member, int index)
{
    const struct coordinator_link *link = &member->link;
    const char *own_id = member->joined.join.id;

    if (link->connected && link->peer_coordinates)
        return false;
    if (index == CURRENT_COORDINATOR && streq(link->coordinator_id, own_id))
        return !link->connected && link->peer_is_current;
    if (index == CURRENT_COORDINATOR)
        return !link->coordinator_exited &&
               member->now_ms >= link->backoff_until_ms &&
               !(link->connected && streq(link->peer_id, link->coordinator_id));
    if (index > failover_candidate_count(member) ||
        member->now_ms < failover_from_ms(member))
        return false;
    if (!link->connected)
        return index <= position_of(member, own_id);
    if (link->peer_is_own)
        return index != position_of(member, own_id);
    return index < position_of(member, link->peer_id);
}

bool member_wants_candidate(const struct member *member, int index)
{
    const struct coordinator_link *link = &member->link;

    if (member_has_verdict(member))
        return false;
    if (link->under_daemon)
        return wants_under_daemon(member, index);
    /*
     * A member that leaves on a signal gives its vote to its coordinator, and
     * must not give it to a second one. A new coordinator would also not know
     * that a signal has ended the run.
     */
    if (failover_is_signalled(member) || !failover_has_election(member))
        return index == CURRENT_COORDINATOR && !link->connected &&
               !link->coordinator_exited;
    return wants_in_election(member, index);
}

bool member_candidate_answered(struct member *member, int index,
                               struct served_run served)
{
    struct coordinator_link *link = &member->link;

    link->exited_candidates &= ~(1U << index);
    if (!member_wants_candidate(member, index))
        return false;
    if (!failover_has_election(member) || served.state == SERVES_COORDINATOR)
        return true;
    if (served.state == SERVES_NO_RUN)
        return false;
    return !link->connected ||
           served.voter_set > link->ballot.ballot.current.number ||
           position_of(member, failover_id_of(member, index)) <
               position_of(member, link->peer_id);
}

/* Whether no launcher that we know of is left, so that waiting cannot help. */
bool failover_is_hopeless(const struct member *member)
{
    int count = failover_candidate_count(member);
    int own = position_of(member, member->joined.join.id);

    /* A full list leaves out members, and they may yet come to us. */
    if (own != NOT_LISTED && count == MAX_FAILOVER_CANDIDATES)
        return false;
    for (int index = 1; index <= count; index++)
        if (index != own && !(member->link.exited_candidates >> index & 1))
            return false;
    return true;
}

/*
 * In a large run only a few members call, since the endpoint may be a
 * coordinator that is slow to answer because it is overloaded.
 */
static bool is_among_callers(const struct member *member)
{
    const struct placement *placement = &member->latest.run_state.placement;

    if (member->link.under_daemon)
        return placement->members <= ALL_CALL_UP_TO ||
               placement->index < MAX_FAILOVER_CANDIDATES;
    return member->link.ballot.ballot.current.size <= ALL_CALL_UP_TO ||
           position_of(member, member->joined.join.id) != NOT_LISTED;
}

bool member_should_call_endpoint(const struct member *member)
{
    const struct coordinator_link *link = &member->link;
    bool has_been_taken_over = link->ballot.ballot.term > 0;

    if (!join_is_elastic(&member->joined.join) || !member->rejoining ||
        !is_among_callers(member) || member_has_verdict(member))
        return false;
    return has_been_taken_over || !link->connected || !link->peer_is_current ||
           !link->peer_coordinates ||
           member->now_ms - UNANSWERED_MS >= link->unanswered_since_ms;
}
