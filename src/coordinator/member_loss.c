/*
 * What happens to the run when a member is lost. liveness.c decides when.
 *
 * - Independent workers go on, in the same attempt.
 * - An elastic run stops the attempt, and begins another without the member.
 * - Any other run ends.
 *
 * The run moves on at the next tick, which we ask for at once. So a caller that
 * walks the roster sees no change but the removal of this one member.
 */
#include <stdlib.h>

#include "src/coordinator/addresses.h"
#include "src/coordinator/internal.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

static bool others_have_workers(const struct coordinator *coord,
                                const struct member_record *lost)
{
    for (EACH_MEMBER(member, &coord->roster))
        if (member != lost && member->active && member->joined.join.workers > 0)
            return true;
    return false;
}

/*
 * A coordinator that rebuilds the run takes its size from the members'
 * placements. It must not wait for members that the attempt went on without.
 */
void member_loss_send_new_count(struct coordinator *coord)
{
    if (!coord->policy.independent_workers || coord->phase != PHASE_RUNNING)
        return;
    for (EACH_MEMBER(member, &coord->roster)) {
        if (!member->active ||
            member->placement.members == coord->active_members)
            continue;
        member->placement.members = coord->active_members;
        member->has_placement = false;
        send_run_state(coord, member);
    }
}

static bool continue_without(struct coordinator *coord,
                             struct member_record *lost)
{
    if (!coord->policy.independent_workers ||
        !coord->policy.tolerates_node_loss || coord->phase != PHASE_RUNNING ||
        !lost->active || coordinator_is_substitute(coord) ||
        !others_have_workers(coord, lost))
        return false;
    membership_remove(coord, lost);
    /*
     * A whole rack may go at once. So one tick tells the others their new
     * count, and looks for spares to take the places.
     */
    growth_note_newcomer(coord);
    return true;
}

static void restart_without(struct coordinator *coord,
                            struct member_record *member, struct cause *cause)
{
    bool was_active = member->active;
    bool was_working = was_active && !member->workers_exited;

    membership_remove(coord, member);
    if (coordinator_is_empty(coord)) {
        coordinator_reset(coord, "every member is lost");
        return;
    }
    if (!was_working)
        coordinator_notify(coord, true, "%s; it had no workers running",
                           cause->message);
    /* A substitute cannot go on without any member, so it ends the attempt. */
    if (was_working || (was_active && coordinator_is_substitute(coord))) {
        cause->final = false;
        coord->current.lost_node = true;
        coordinator_fail_attempt(coord, cause);
    }
}

/* The record stays, so that the member gets the verdict if it comes back. */
static void end_without(struct coordinator *coord, struct member_record *member,
                        const struct cause *cause)
{
    bool had_finished = member->workers_exited;

    services_on_member_removed(coord, member);
    member->lost = true;
    member->silence_warned = false;
    coord->no_restart = coord->cannot_restart = true;
    membership_mark_has_verdict(coord, member);
    membership_mark_exited(coord, member, true);
    if (had_finished)
        coordinator_notify(coord, true, "%s; its workers had finished",
                           cause->message);
    else
        coordinator_fail_attempt(coord, cause);
}

static char *describe_loss(const char *node, enum loss_reason reason,
                           int64_t silent_ms)
{
    if (reason == LOSS_SILENT)
        return xasprintf("lost %s: silent for %s", node,
                         duration_label(silent_ms / 1000 * 1000).text);
    return xasprintf("lost %s: %s", node,
                     reason == LOSS_EXITED
                         ? LAUNCHER_EXITED
                         : "it has followed another coordinator");
}

/*
 * A member gives its vote to another coordinator only after a node timeout
 * without us. If it has exited sooner than that, its vote is ours for good.
 */
static void note_lost_vote(struct coordinator *coord,
                           const struct member_record *member,
                           enum loss_reason reason)
{
    const struct join *join = &member->joined.join;

    if (member->leaving_signal ||
        (reason == LOSS_EXITED && coordinator_uses_ballots(coord) &&
         !join_is_behind_nat(join) &&
         coordinator_real_ms(coord) - member->confirmed_ms <
             join->short_timeout_ms))
        quorum_delegate(coord, member);
    else if (reason != LOSS_EXITED)
        coord->voters.ballot.ballot.silent_members++;
}

/* This may free the member's record. */
void member_loss_handle(struct coordinator *coord, struct member_record *member,
                        enum loss_reason reason)
{
    char *node = xstrdup(member->joined.join.node);
    char *message =
        describe_loss(node, reason, coord->now_ms - member->heard_ms);
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, node, message, member->heard_ms);

    if (coord->phase != PHASE_JOINING)
        note_lost_vote(coord, member, reason);
    if (coord->phase != PHASE_JOINING && coord->phase != PHASE_OVER &&
        reason != LOSS_MOVED_ON && !coord->signal && !member->leaving_signal)
        coordinator_note_bad_node(coord, node, NODE_FAULT_LOST, message,
                                  NODE_REMOVED);
    if (coord->phase == PHASE_JOINING)
        membership_remove(coord, member);
    else if (coord->phase == PHASE_OVER)
        membership_mark_has_verdict(coord, member);
    else if (continue_without(coord, member))
        coordinator_notify(coord, true, "%s; its shards go back in the queue",
                           message);
    else if (coord->policy.tolerates_node_loss)
        restart_without(coord, member, &cause);
    else
        end_without(coord, member, &cause);
    coordinator_wake_at(coord, coord->now_ms);
    free(message);
    free(node);
}
