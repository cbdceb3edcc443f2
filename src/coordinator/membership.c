/*
 * Changes a member's record together with the counts that sum the records up.
 * The counts let a run of thousands handle a message without a look at all.
 */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/wire/timing.h"

void membership_mark_exited(struct coordinator *coord,
                            struct member_record *member,
                            bool all_processes_gone)
{
    coord->current.exited_members += !member->workers_exited;
    member->workers_exited = true;
    coord->current.stopped_members +=
        all_processes_gone && !member->all_processes_gone;
    member->all_processes_gone |= all_processes_gone;
    /* A member that is leaving can now be taken off the voters. */
    if (member->leaving_signal)
        coordinator_wake_at(coord, coord->now_ms);
}

void membership_mark_has_verdict(struct coordinator *coord,
                                 struct member_record *member)
{
    coord->members_with_verdict += !member->has_verdict;
    member->has_verdict = true;
}

/* This closes the member's connection and frees its record. */
void membership_remove(struct coordinator *coord, struct member_record *member)
{
    services_on_member_removed(coord, member);
    if (member->link)
        coord->effects.drop(member->link, coord->effects.arg);
    if (member->active) {
        coord->active_members--;
        coord->current.prepared_members -= member->prepared;
        coord->current.exited_members -= member->workers_exited;
        coord->current.stopped_members -= member->all_processes_gone;
    }
    coord->members_with_verdict -= member->has_verdict;
    coord->joining.rejoined -= member->joined.join.rejoining;
    /* The member's run is still alive, and it will call again. */
    if (member->joined.join.rejoining)
        coordinator_delay_start(coord, coord->now_ms + REFUSAL_BACKOFF_MS +
                                           SURVIVORS_CALL_MS);
    if (member == coord->embedding_member)
        coord->embedding_member = NULL;
    roster_remove(&coord->roster, member);
    if (coord->roster.whole_nodes < coord->roster.min_nodes)
        coord->joining.last_call_deadline_ms = NEVER;
}

void membership_forget_attempt(struct coordinator *coord)
{
    services_on_attempt_over(coord);
    cause_clear(&coord->current.cause);
    free(coord->current.culprit);
    free(coord->node_list);
    coord->current.culprit = coord->node_list = NULL;
    coord->last = coord->current;
    coord->current = (struct attempt_state){0};
    for (EACH_MEMBER(member, &coord->roster)) {
        member->prepared = member->workers_exited = member->all_processes_gone =
            false;
        member->stopped_workers = 0;
        member->error_id = 0;
        member->node->has_failed = false;
    }
}
