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

void attempts_begin_first(struct coordinator *coord, const char *reason)
{
    /* The time is part of the id, since one launcher may begin two runs. */
    coord->run_instance_id =
        xasprintf("%s.%lld", coord->roster.members->joined.join.id,
                  (long long)coord->now_ms);
    coord->active_heard_ms = coord->now_ms;
    coord->current.has_announced_checks = false;
    nodes_select(coord);
    health_note_selection(coord);
    voters_begin_term(coord);
    phase_enter(coord, PHASE_STARTING, reason);
}

/*
 * A single node could substitute for the daemon all by itself. The daemon could
 * then never give a silent node's ranks to a spare, so such a run has no
 * substitute.
 */
static void choose_substitute(struct coordinator *coord)
{
    coord->roster.has_substitute = false;
    if (!coord->policy.tolerates_node_loss ||
        coord->roster.members->placement.group_world_size > 1)
        roster_choose_substitute(&coord->roster);
}

static void start_workers(struct coordinator *coord)
{
    if (coord->policy.under_daemon && !coord->embedding_member)
        choose_substitute(coord);
    if (coord->policy.under_daemon)
        voters_set_for_daemon(coord, coord->active_members);
    coord->current.started_ms = coord->now_ms;
    phase_enter(coord, PHASE_RUNNING, "every node is ready");
    growth_plan(coord);
    /* In a rebuilt run, a member may have reported a peer error already. */
    if (coord->current.cause.kind != CAUSE_NONE)
        coordinator_fail_attempt(coord, &coord->current.cause);
}

/*
 * --max-restarts limits the script's own failures. A change of nodes does not
 * count, and neither do the errors that it causes in the remaining workers.
 */
static bool uses_a_restart(const struct attempt_state *current)
{
    const struct cause *cause = &current->cause;

    if (current->lost_node || current->replaces_node ||
        current->restarts_by_hand || cause->kind == CAUSE_NONE ||
        cause->kind == CAUSE_NODE_LOST)
        return false;
    return cause->blame == BLAME_ROOT_CAUSE ||
           (cause->blame == BLAME_PEER_ERROR && !current->restart_requested);
}

static void announce_unfit_nodes(struct coordinator *coord)
{
    const struct attempt_state *current = &coord->current;

    for (EACH_NODE(node, &coord->roster)) {
        if (!node->unfit || node->position == NO_POSITION)
            continue;
        coordinator_notify(
            coord, true, "%s is set aside: it cannot run the job", node->name);
        coordinator_note_bad_node(coord, node->name, NODE_FAULT_CANNOT_START,
                                  current->cause.message &&
                                          streq(current->culprit, node->key)
                                      ? current->cause.message
                                      : "it cannot run the job",
                                  NODE_SET_ASIDE);
    }
}

static void begin_next(struct coordinator *coord)
{
    bool may_change_nodes = coordinator_may_change_nodes(coord);
    bool uses_restart = uses_a_restart(&coord->current);

    coord->restarts += uses_restart;
    coord->no_restart &= !coord->current.restarts_by_hand;
    if (uses_restart && may_change_nodes)
        exclusion_count_failure(coord);
    announce_unfit_nodes(coord);
    bad_nodes_count_failure(coord);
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
    health_note_selection(coord);
    phase_enter(coord, PHASE_STARTING,
                uses_restart
                    ? "the attempt has failed, and a restart is left"
                    : "the attempt has stopped through no fault of the script");
}

/* Workers may have exited 0 on a signal, but the job is not done. */
static void end_with_too_few_nodes(struct coordinator *coord,
                                   const char *reason)
{
    int signal = coord->current.leaving_signal;
    const char *node = signal ? coord->signal_node : NULL;
    char *message = signal ? xasprintf("%s has left on %s, and %s", node,
                                       signal_label(signal).text, reason)
                           : xstrdup(reason);
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, node, message, coord->now_ms);

    coordinator_notify(coord, true, "%s", reason);
    coordinator_record_cause(coord, &cause, NULL);
    phase_enter(coord, PHASE_OVER, reason);
    free(message);
}

static bool has_disconnected_spare(const struct coordinator *coord)
{
    for (EACH_MEMBER(member, &coord->roster))
        if (!member->active && !member->link && !member->leaving_signal)
            return true;
    return false;
}

/*
 * A node that went silent may come back, and outside a Slurm step someone may
 * start a new launcher. But the run does not wait if its own nodes cannot run
 * the job, or if a launcher with a fixed --node-rank has left on a signal,
 * because both need a person to act first.
 */
static bool more_nodes_may_come(const struct coordinator *coord)
{
    if (coord->voters.ballot.ballot.silent_members > 0)
        return true;
    return coord->policy.elastic && !coord->policy.in_slurm_step &&
           !coord->current.has_unfit_node &&
           !(coord->current.leaving_signal && coord->roster.numbered);
}

static void wait_for_nodes(struct coordinator *coord, const char *reason)
{
    bool has_barred_node = health_summarize(coord).barred_nodes > 0;

    /* The user may be able to mend a typo in the command, or a full folder. */
    if ((coord->current.has_unfit_node || has_barred_node) &&
        !more_nodes_may_come(coord) && hold_keeps_run(coord))
        return;
    if (!more_nodes_may_come(coord) ||
        coord->now_ms >= coord->wait_for_nodes_deadline_ms) {
        if (has_barred_node && !coord->current.lost_node)
            health_end_run(coord);
        else
            end_with_too_few_nodes(coord, reason);
        return;
    }
    if (coord->wait_for_nodes_deadline_ms == NEVER) {
        coord->wait_for_nodes_deadline_ms =
            coord->now_ms + coord->policy.wait_for_nodes_ms;
        coordinator_notify(coord, true,
                           "%s; waiting for more until --join-timeout", reason);
        send_run_state_to_all(coord);
        coordinator_wake_at(coord, coord->wait_for_nodes_deadline_ms);
    }
    leaving_remove_members(coord);
}

/* Returns whether the next attempt has the nodes that it needs. */
static bool check_nodes(struct coordinator *coord)
{
    if (!coord->policy.tolerates_node_loss &&
        health_summarize(coord).barred_nodes == 0)
        return true;

    int usable = nodes_count_usable(coord, true);
    if (usable < nodes_needed(coord)) {
        char *reason =
            xasprintf("%d of at least %d nodes %s left", usable,
                      nodes_needed(coord), usable == 1 ? "is" : "are");

        /* A disconnected spare will soon be back, or be lost. */
        if (!has_disconnected_spare(coord))
            wait_for_nodes(coord, reason);
        free(reason);
        return false;
    }
    if (coord->roster.has_substitute &&
        !quorum_agrees(coord, SET_CURRENT, NULL)) {
        wait_for_nodes(coord, "no node of the last attempt is left, and they "
                              "may be going on without the daemon");
        return false;
    }
    return true;
}

/* Returns NULL if another attempt is allowed. */
static const char *reason_not_to_restart(const struct coordinator *coord)
{
    if (coord->signal)
        return "a signal has stopped the run";
    if (coord->current.restarts_by_hand && !coord->cannot_restart)
        return NULL;
    if (coord->current.is_held)
        return "nobody has restarted the run (--hold)";
    if (coord->no_restart)
        return "another attempt cannot help";
    if (uses_a_restart(&coord->current) &&
        coord->restarts >= coord->policy.max_restarts)
        return "no restart is left (--max-restarts)";
    return NULL;
}

/*
 * The workers were stopped before they were done. The verdict needs a cause or
 * a signal, or it would read as a success.
 */
static void end_without_restart(struct coordinator *coord, const char *reason)
{
    struct cause cause = cause_of_run(
        CAUSE_NODE_LOST, NULL,
        "the workers were stopped, and cannot start again, since a process "
        "has outlived SIGKILL",
        coord->now_ms);

    if (!coord->signal && coord->current.cause.kind == CAUSE_NONE)
        coordinator_record_cause(coord, &cause, NULL);
    exclusion_note_last_failure(coord);
    phase_enter(coord, PHASE_OVER, reason);
}

/*
 * Whether the next attempt needs new ranks. An attempt of independent workers
 * may have gone on without its first member, but the next one needs a first
 * member to serve the store.
 */
static bool needs_new_ranks(const struct coordinator *coord)
{
    return coord->current.lost_node || coord->current.has_unfit_node ||
           coord->roster.members->placement.index != 0 ||
           (coord->policy.tolerates_node_loss &&
            health_summarize(coord).barred_nodes > 0);
}

/*
 * All processes are gone. Where this only waits, a later event calls it again.
 */
static void decide_next(struct coordinator *coord)
{
    leaving_maybe_stop_run(coord);
    services_explain_failure(coord);
    exclusion_count_failed_ranks(coord);
    if (health_is_awaited(coord))
        return;
    health_explain_failure(coord);

    const char *reason = reason_not_to_restart(coord);
    if (reason && hold_keeps_run(coord)) {
        if (coordinator_is_due(coord, leaving_decision_ms(coord)))
            leaving_remove_members(coord);
    } else if (reason) {
        end_without_restart(coord, reason);
    } else if (!coordinator_is_due(coord, leaving_decision_ms(coord))) {
        return;
    } else if (coordinator_is_substitute(coord) && needs_new_ranks(coord)) {
        leaving_remove_members(coord);
        coordinator_reset(coord, "only the daemon can go on without a node");
    } else if (check_nodes(coord) && leaving_remove_members(coord) &&
               coordinator_is_due(coord, coord->no_attempt_before_ms) &&
               (!uses_a_restart(&coord->current) ||
                coordinator_is_due(coord, backoff_restart_ms(coord)))) {
        begin_next(coord);
    }
}

/* Makes each move whose members have all answered. One may allow the next. */
void attempts_advance(struct coordinator *coord)
{
    const struct attempt_state *current = &coord->current;

    if (coord->phase == PHASE_STARTING &&
        current->prepared_members == coord->active_members &&
        voters_allow_start(coord))
        start_workers(coord);
    if (coord->phase == PHASE_RUNNING &&
        current->exited_members == coord->active_members) {
        if (current->cause.kind != CAUSE_NONE || current->restart_requested)
            phase_enter(coord, PHASE_STOPPING,
                        "every worker has exited, but the job is not done");
        else if (!services_delay_success(coord))
            phase_enter(coord, PHASE_OVER, "every worker has exited 0");
    }
    if (coord->phase == PHASE_STOPPING &&
        current->stopped_members == coord->active_members)
        decide_next(coord);
}

void attempts_tick(struct coordinator *coord)
{
    leaving_maybe_stop_run(coord);
    voters_advance(coord);
    /* Only spares can be leaving now. Otherwise decide_next removes them. */
    if (coord->phase != PHASE_STOPPING && !coord->signal &&
        coordinator_is_due(coord, leaving_decision_ms(coord)))
        leaving_remove_members(coord);
    growth_tick(coord);
    if (coord->current.is_saving &&
        coordinator_is_due(coord, coord->current.saved_ms))
        coordinator_stop_attempt(coord,
                                 "the workers have had their time to save");
    slow_stop_tick(coord);
    if (!coordinator_is_empty(coord))
        attempts_advance(coord);
    coordinator_wake_at(coord, coord->wait_for_nodes_deadline_ms);
}
