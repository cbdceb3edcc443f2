/*
 * Takes the run from one attempt to the next. An attempt is one start of all
 * workers with one set of ranks.
 *
 * The rule is that two attempts never have workers at the same time. So the
 * next one begins only when every active member has reported that its processes
 * are gone, or has been lost, by which time its lease has ended.
 *
 * For example, rank 5 exits 1 and the run moves to stopping. When the last
 * member reports all_processes_gone, decide_next finds a restart left, and the
 * run moves to starting with the next number. When each member has answered
 * that it is prepared, the run moves to running and the members start workers.
 */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

#define DAEMON_SUBSTITUTES 1
/*
 * A signal to one spare may be the first of a scancel that reaches all nodes.
 * We keep the spare for this long, so that it then gets the run's own verdict.
 */
#define LEAVING_LINGER_MS 1500

void attempts_begin_first(struct coordinator *coord, const char *reason)
{
    /* The time is part of the id, since one launcher may begin two runs. */
    coord->run_instance_id =
        xasprintf("%s.%lld", coord->roster.members->joined.join.id,
                  (long long)coord->now_ms);
    coord->active_heard_ms = coord->now_ms;
    nodes_select(coord);
    quorum_measure_contact(coord);
    phase_enter(coord, PHASE_STARTING, reason);
}

static int count_failover_candidates(const struct coordinator *coord)
{
    if (!coord->policy.under_daemon)
        return coord->policy.tolerates_node_loss ? MAX_FAILOVER_CANDIDATES : 0;
    /*
     * A single node could substitute for the daemon all by itself. The daemon
     * could then never give a silent node's ranks to a spare.
     */
    if (coord->policy.tolerates_node_loss &&
        coord->roster.members->placement.group_world_size == 1)
        return 0;
    return DAEMON_SUBSTITUTES;
}

static void start_workers(struct coordinator *coord)
{
    if (!coordinator_is_substitute(coord))
        roster_choose_failover_candidates(&coord->roster,
                                          count_failover_candidates(coord));
    quorum_set_voters(coord, coord->active_members);
    phase_enter(coord, PHASE_RUNNING, "every node is ready");
    growth_plan(coord);
    /* In a rebuilt run, a member may have reported a peer error already. */
    if (coord->current.cause.kind != CAUSE_NONE)
        coordinator_fail_attempt(coord, &coord->current.cause);
}

static void remove_leaving_member(struct coordinator *coord,
                                  struct member_record *member)
{
    if (member->joined.join.task == 0)
        coordinator_notify(coord, false, "%s leaves the run on %s",
                           member->joined.join.node,
                           signal_label(member->leaving_signal).text);
    send_removal(coord, member);
    membership_remove(coord, member);
}

static void remove_leaving_members(struct coordinator *coord)
{
    struct member_record *member, *next;

    HASH_ITER (hh, coord->roster.members, member, next)
        if (member->leaving_signal)
            remove_leaving_member(coord, member);
}

/*
 * --max-restarts limits the script's own failures. A change of nodes does not
 * count, and neither do the errors that it causes in the remaining workers.
 */
static bool uses_a_restart(const struct attempt_state *current)
{
    const struct cause *cause = &current->cause;

    if (current->lost_node || current->replaces_node ||
        cause->kind == CAUSE_NONE || cause->kind == CAUSE_NODE_LOST)
        return false;
    return cause->blame == BLAME_ROOT_CAUSE ||
           (cause->blame == BLAME_PEER_ERROR && !current->restart_requested);
}

static void begin_next(struct coordinator *coord)
{
    bool may_change_nodes =
        coord->policy.tolerates_node_loss && !coordinator_is_substitute(coord);
    bool uses_restart = uses_a_restart(&coord->current);

    coord->restarts += uses_restart;
    if (uses_restart && may_change_nodes)
        nodes_count_failure(coord);
    cause_clear(&coord->last_cause);
    cause_keep_better(&coord->last_cause, &coord->current.cause);
    membership_forget_attempt(coord);
    /* A member may have prepared a later attempt for another coordinator. */
    for (EACH_MEMBER(member, &coord->roster))
        coord->attempt =
            MAX(coord->attempt, member->joined.join.history.attempt);
    coord->attempt++;
    if (may_change_nodes)
        nodes_select(coord);
    phase_enter(coord, PHASE_STARTING,
                uses_restart
                    ? "the attempt has failed, and a restart is left"
                    : "the attempt has stopped through no fault of the script");
}

/* The verdict needs a cause or a signal, or it would read as a success. */
static void end_with_too_few_nodes(struct coordinator *coord,
                                   const char *reason)
{
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, NULL, reason, coord->now_ms);

    coordinator_notify(coord, true, "%s", reason);
    if (coord->current.leaving_signal)
        coord->signal = coord->current.leaving_signal;
    else
        coordinator_record_cause(coord, &cause, NULL);
    phase_enter(coord, PHASE_OVER, reason);
}

static bool all_are_leaving(const struct coordinator *coord)
{
    for (EACH_MEMBER(member, &coord->roster))
        if (!member->leaving_signal)
            return false;
    return true;
}

static bool has_disconnected_spare(const struct coordinator *coord)
{
    for (EACH_MEMBER(member, &coord->roster))
        if (!member->active && !member->link && !member->leaving_signal)
            return true;
    return false;
}

/* With the c10d backend a new node may yet come, as torchrun's users expect. */
static void wait_for_nodes(struct coordinator *coord, int usable)
{
    const struct roster *roster = &coord->roster;
    bool others_may_join =
        !roster->numbered && roster->min_nodes < roster->max_nodes;
    char *reason = xasprintf("%d of at least %d nodes %s left", usable,
                             nodes_needed(coord), usable == 1 ? "is" : "are");

    if (!others_may_join ||
        coord->now_ms >= coord->wait_for_nodes_deadline_ms) {
        end_with_too_few_nodes(coord, reason);
    } else if (coord->wait_for_nodes_deadline_ms == NEVER) {
        coord->wait_for_nodes_deadline_ms =
            coord->now_ms + coord->policy.wait_for_nodes_ms;
        coordinator_notify(coord, true,
                           "%s; waiting for more until --join-timeout", reason);
        coordinator_wake_at(coord, coord->wait_for_nodes_deadline_ms);
    }
    if (coord->phase != PHASE_OVER)
        remove_leaving_members(coord);
    free(reason);
}

/* Returns NULL if another attempt is allowed. */
static const char *reason_not_to_restart(const struct coordinator *coord)
{
    if (coord->signal)
        return "a signal has stopped the run";
    if (coord->no_restart)
        return "another attempt cannot help";
    if (uses_a_restart(&coord->current) &&
        coord->restarts >= coord->policy.max_restarts)
        return "no restart is left (--max-restarts)";
    return NULL;
}

/*
 * All processes are gone. Where this only waits, a later event calls it again.
 */
static void decide_next(struct coordinator *coord)
{
    int usable = coord->policy.tolerates_node_loss
                     ? nodes_count_usable(coord, true)
                     : coord->roster.min_nodes;
    bool has_too_few = usable < nodes_needed(coord);

    if (all_are_leaving(coord) && !coord->signal)
        coord->signal = coord->roster.members->leaving_signal;
    if (reason_not_to_restart(coord)) {
        phase_enter(coord, PHASE_OVER, reason_not_to_restart(coord));
    } else if ((!quorum_is_possible(coord) || has_too_few) &&
               coord->now_ms < coord->voters.return_deadline_ms) {
        coordinator_wake_at(coord, coord->voters.return_deadline_ms);
    } else if (!quorum_is_possible(coord)) {
        end_with_too_few_nodes(
            coord, "too few nodes are left to be sure that the others "
                   "do not go on too; a rendezvousd can outlast such a loss");
    } else if (has_too_few) {
        /* A disconnected spare will soon be back, or be lost. */
        if (!has_disconnected_spare(coord))
            wait_for_nodes(coord, usable);
    } else if (coord->now_ms < coord->no_attempt_before_ms) {
        coordinator_wake_at(coord, coord->no_attempt_before_ms);
    } else {
        remove_leaving_members(coord);
        begin_next(coord);
    }
}

/* Makes each move whose members have all answered. One may allow the next. */
void attempts_advance(struct coordinator *coord)
{
    const struct attempt_state *current = &coord->current;

    if (coord->phase == PHASE_STARTING &&
        current->prepared_members == coord->active_members &&
        quorum_has_prepared(coord))
        start_workers(coord);
    if (coord->phase == PHASE_RUNNING &&
        current->exited_members == coord->active_members) {
        if (current->cause.kind == CAUSE_NONE && !current->restart_requested)
            phase_enter(coord, PHASE_OVER, "every worker has exited 0");
        else
            phase_enter(coord, PHASE_STOPPING,
                        "every worker has exited, but the job is not done");
    }
    if (coord->phase == PHASE_STOPPING &&
        current->stopped_members == coord->active_members)
        decide_next(coord);
}

void attempts_tick(struct coordinator *coord)
{
    struct member_record *member, *next;

    /* While the run is stopping, decide_next removes those that are leaving. */
    HASH_ITER (hh, coord->roster.members, member, next) {
        int64_t remove_ms = member->leaving_since_ms + LEAVING_LINGER_MS;

        if (!member->leaving_signal || coord->phase == PHASE_STOPPING)
            continue;
        if (coord->now_ms >= remove_ms)
            remove_leaving_member(coord, member);
        else
            coordinator_wake_at(coord, remove_ms);
    }
    growth_tick(coord);
    if (!coordinator_is_empty(coord))
        attempts_advance(coord);
    coordinator_wake_at(coord, coord->wait_for_nodes_deadline_ms);
}
