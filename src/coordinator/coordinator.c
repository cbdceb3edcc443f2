#include "src/coordinator/state.h"

#include <stdlib.h>

#include "src/util/clock.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* Stands in for a daemon whose members all wait for it. */
#define DAEMON_SUBSTITUTES 1
#define MEMBERS_PER_MS_BETWEEN_TICKS 256

static void init(struct coordinator *coord, struct coordinator_effects effects)
{
    *coord = (struct coordinator){.effects = effects, .now_ms = coord->now_ms};
    coord->ticked_ms = NO_CONTACT;
    coord->deadline_ms = coord->last_call_deadline_ms =
        coord->reminder_deadline_ms = NEVER;
    coord->peer_error_deadline_ms = coord->force_quit_deadline_ms = NEVER;
    coord->growth_deadline_ms = coord->wait_for_nodes_deadline_ms = NEVER;
}

static void clear(struct coordinator *coord)
{
    membership_forget_attempt(coord);
    coordinator_services_destroy(coord);
    roster_clear(&coord->roster);
    cause_clear(&coord->last_cause);
    message_clear(&coord->sent_cause);
    strv_clear(&coord->voters.absent);
    free(coord->run_instance_id);
    free(coord->membership_id);
    free(coord->signal_node);
}

struct coordinator *coordinator_create(struct coordinator_effects effects)
{
    struct coordinator *coord = xcalloc(1, sizeof(*coord));

    init(coord, effects);
    return coord;
}

void coordinator_destroy(struct coordinator *coord)
{
    clear(coord);
    free(coord);
}

/* The members will call again, and bring what they know. */
void membership_reset_run(struct coordinator *coord)
{
    for (EACH_MEMBER(member, &coord->roster))
        if (member->link)
            coord->effects.drop(member->link, coord->effects.arg);
    clear(coord);
    init(coord, coord->effects);
}

void coordinator_wake_at(struct coordinator *coord, int64_t deadline_ms)
{
    coord->deadline_ms = MIN(coord->deadline_ms, deadline_ms);
}

/*
 * A tick looks at every seat. If each seat's event could have a tick of its
 * own, the cost would grow with the square of the run.
 */
int64_t coordinator_tick_interval_ms(const struct coordinator *coord)
{
    return roster_count(&coord->roster) / MEMBERS_PER_MS_BETWEEN_TICKS;
}

/* For the same reason, one tick considers all who have come since the last. */
void coordinator_note_newcomer(struct coordinator *coord)
{
    coord->has_newcomers = true;
    coordinator_wake_at(coord, coord->now_ms);
}

bool coordinator_is_substitute(const struct coordinator *coord)
{
    return coord->under_daemon && coord->embedding_member;
}

void phase_enter(struct coordinator *coord, enum phase phase)
{
    coord->phase = phase;
    coord->peer_error_deadline_ms = coord->growth_deadline_ms =
        coord->wait_for_nodes_deadline_ms = NEVER;
    for (EACH_MEMBER(member, &coord->roster))
        send_run_state(coord, member);
    /* Patience with silent members depends on the phase. */
    coordinator_wake_at(coord, coord->now_ms);
}

void coordinator_stop_attempt(struct coordinator *coord)
{
    if (coord->phase == PHASE_STARTING || coord->phase == PHASE_RUNNING)
        phase_enter(coord, PHASE_STOPPING);
}

void coordinator_fail_attempt(struct coordinator *coord,
                              const struct cause *cause)
{
    coord->no_restart |= cause->final;
    cause_keep_better(&coord->current.cause, cause);
    if (cause->blame != BLAME_PEER_ERROR) {
        coordinator_stop_attempt(coord);
    } else if (coord->phase != PHASE_STOPPING &&
               coord->peer_error_deadline_ms == NEVER) {
        coord->peer_error_deadline_ms = coord->now_ms + PEER_ERROR_GRACE_MS;
        coordinator_wake_at(coord, coord->peer_error_deadline_ms);
    }
}

void membership_forget_attempt(struct coordinator *coord)
{
    coordinator_services_attempt_over(coord);
    cause_clear(&coord->current.cause);
    free(coord->current.culprit);
    coord->current = (struct attempt_state){0};
    for (EACH_MEMBER(member, &coord->roster)) {
        member->acked = member->workers_exited = member->all_processes_gone =
            false;
        member->stopped_workers = 0;
    }
}

bool coordinator_may_restart(const struct coordinator *coord)
{
    return !coord->no_restart && (coord->tolerates_node_loss ||
                                  coord->restarts < coord->max_restarts);
}

static void start_workers(struct coordinator *coord)
{
    int failover_candidates = coord->under_daemon ? DAEMON_SUBSTITUTES
                              : coord->tolerates_node_loss
                                  ? MAX_FAILOVER_CANDIDATES
                                  : 0;

    /* A daemon could not tell its own isolation from the loss of one node. */
    if (coord->under_daemon && coord->tolerates_node_loss &&
        coord->roster.members->placement.group_world_size == 1)
        failover_candidates = 0;
    if (!coordinator_is_substitute(coord))
        roster_choose_failover_candidates(&coord->roster, failover_candidates);
    quorum_set_voters(coord, coord->active_members);
    phase_enter(coord, PHASE_RUNNING);
    next_attempt_plan_growth(coord);
}

void next_attempt_advance(struct coordinator *coord)
{
    struct attempt_state *current = &coord->current;

    if (coord->phase == PHASE_STARTING &&
        current->acked_members == coord->active_members &&
        quorum_has_acked(coord)) {
        start_workers(coord);
        /* A rebuilt run may have heard of a failure already. */
        if (current->cause.kind != CAUSE_NONE)
            coordinator_fail_attempt(coord, &current->cause);
    }
    if (coord->phase == PHASE_RUNNING &&
        current->exited_members == coord->active_members)
        phase_enter(coord, current->cause.kind == CAUSE_NONE &&
                                   !current->restart_requested
                               ? PHASE_OVER
                               : PHASE_STOPPING);
    if (coord->phase == PHASE_STOPPING &&
        current->stopped_members == coord->active_members)
        next_attempt_decide(coord);
}

void membership_mark_exited(struct coordinator *coord,
                            struct member_record *member,
                            bool all_processes_gone)
{
    coord->current.exited_members += !member->workers_exited;
    member->workers_exited = true;
    coord->current.stopped_members +=
        all_processes_gone && !member->all_processes_gone;
    member->all_processes_gone |= all_processes_gone;
}

void membership_mark_has_verdict(struct coordinator *coord,
                                 struct member_record *member)
{
    coord->members_with_verdict += !member->has_verdict;
    member->has_verdict = true;
}

void membership_remove(struct coordinator *coord, struct member_record *member)
{
    coordinator_services_member_removed(coord, member);
    if (member->link)
        coord->effects.drop(member->link, coord->effects.arg);
    if (member->active) {
        coord->active_members--;
        coord->current.acked_members -= member->acked;
        coord->current.exited_members -= member->workers_exited;
        coord->current.stopped_members -= member->all_processes_gone;
    }
    quorum_note_leaving(coord, member);
    coord->members_with_verdict -= member->has_verdict;
    coord->rejoined -= member->joined.join.rejoining;
    if (member == coord->embedding_member)
        coord->embedding_member = NULL;
    roster_remove(&coord->roster, member);
}

/* In an elastic run, a signal to one launcher takes only its node away. */
static void take_goodbye(struct coordinator *coord,
                         struct member_record *member, int signal)
{
    if (member->leaving_signal)
        return;
    member->leaving_signal = signal;
    member->leaving_since_ms = coord->now_ms;
    coordinator_wake_at(coord, coord->now_ms);
    if (!member->active)
        return;
    coord->current.leaving_signal = signal;
    coord->current.lost_node = true;
    free(coord->signal_node);
    coord->signal_node = xstrdup(member->joined.join.node);
    coordinator_stop_attempt(coord);
}

static void take_signal(struct coordinator *coord, struct member_record *member,
                        const struct member_state *state)
{
    bool news = !coord->signal;

    if (coord->tolerates_node_loss && (coord->elastic || !member->active) &&
        !coord->signal && member != coord->embedding_member &&
        (!member->active || !coordinator_is_substitute(coord))) {
        take_goodbye(coord, member, state->signal);
        return;
    }
    coord->no_restart = true;
    if (news) {
        coord->signal = state->signal;
        free(coord->signal_node);
        coord->signal_node = xstrdup(member->joined.join.node);
    }
    if (state->force_quit && coord->force_quit_deadline_ms == NEVER) {
        coord->force_quit_deadline_ms = coord->now_ms + FORCE_QUIT_TIMEOUT_MS;
        news = true;
    }
    if (news)
        phase_enter(coord, PHASE_STOPPING);
}

static void take_ack(struct coordinator *coord, struct member_record *member,
                     const struct member_state *state)
{
    coord->current.acked_members += member->active && !member->acked;
    member->acked = true;
    if (member->active && member->placement.index == 0)
        coord->store_port = state->store_port;
}

static void take_failure(struct coordinator *coord,
                         const struct member_record *member,
                         struct cause failure)
{
    failure.at_ms = coord->now_ms - failure.age_ms;
    if (cause_keep_better(&coord->current.cause, &failure)) {
        free(coord->current.culprit);
        coord->current.culprit = xstrdup(member->node->key);
    }
    coordinator_fail_attempt(coord, &failure);
}

static void take_progress(struct coordinator *coord,
                          struct member_record *member,
                          const struct member_state *state)
{
    coord->no_restart |= state->cannot_restart;
    coord->current.stopped_workers +=
        state->stopped_workers - member->stopped_workers;
    member->stopped_workers = state->stopped_workers;
    if (state->failure.kind != CAUSE_NONE)
        take_failure(coord, member, state->failure);
    /* Another coordinator stopped them, so exit 0 does not mean success. */
    if (state->stopping && coord->phase < PHASE_STOPPING) {
        coord->current.restart_requested = true;
        coordinator_stop_attempt(coord);
    }
    if (state->workers_exited)
        membership_mark_exited(coord, member, state->all_processes_gone);
}

static void announce_checkpoint(struct coordinator *coord)
{
    coord->checkpoint_due = true;
    for (EACH_MEMBER(member, &coord->roster))
        send_run_state(coord, member);
}

static void take_report(struct coordinator *coord, struct member_record *member,
                        const struct member_state *state)
{
    member->listen_port = state->listen_port;
    if (member == coord->embedding_member)
        coord->control_port = state->listen_port;
    if (coord->phase == PHASE_OVER && state->finished)
        membership_mark_has_verdict(coord, member);
    if (coord->phase == PHASE_OVER || coord->phase == PHASE_JOINING)
        return;
    if (state->signal)
        take_signal(coord, member, state);
    if (state->checkpoint_due && !coord->checkpoint_due)
        announce_checkpoint(coord);
    /* It may still be killing workers that another coordinator started. */
    if (state->prepared == coord->attempt &&
        (state->all_processes_gone || state->attempt == coord->attempt))
        take_ack(coord, member, state);
    if (member->active && state->attempt == coord->attempt)
        take_progress(coord, member, state);
    next_attempt_advance(coord);
}

void coordinator_receive(struct coordinator *coord,
                         struct member_record *member,
                         const struct message *message, int64_t now_ms)
{
    coord->now_ms = now_ms;
    liveness_heard(coord, member);
    if (message->type == MESSAGE_HEARTBEAT)
        liveness_reply_to_heartbeat(coord, member, &message->heartbeat);
    else if (message->type == MESSAGE_MEMBER_STATE)
        take_report(coord, member, &message->member_state);
    coordinator_services_receive(coord, member, message);
}

/* Workers that are not known to have exited 0 make no success. */
static void stop_waiting(struct coordinator *coord)
{
    for (EACH_MEMBER(member, &coord->roster)) {
        struct cause cause = cause_of_early_stop(member->joined.join.node,
                                                 coord->signal, coord->now_ms);

        cause.message = "its workers had not exited after a second Ctrl-C";
        if (member->active && !member->workers_exited)
            cause_keep_better(&coord->current.cause, &cause);
    }
    phase_enter(coord, PHASE_OVER);
}

void coordinator_tick(struct coordinator *coord, int64_t now_ms)
{
    coord->now_ms = coord->ticked_ms = now_ms;
    coord->deadline_ms = NEVER;
    if (coord->has_newcomers)
        next_attempt_plan_growth(coord);
    coord->has_newcomers = false;
    liveness_tick(coord);
    coordinator_services_tick(coord);
    if (coord->phase == PHASE_JOINING)
        join_tick(coord);
    else if (coord->phase != PHASE_OVER)
        next_attempt_tick(coord);
    if (now_ms >= coord->peer_error_deadline_ms)
        coordinator_stop_attempt(coord);
    if (coord->phase == PHASE_STOPPING &&
        now_ms >= coord->force_quit_deadline_ms)
        stop_waiting(coord);
    if (coord->phase == PHASE_STOPPING)
        coordinator_wake_at(coord, coord->force_quit_deadline_ms);
    coordinator_wake_at(coord, coord->peer_error_deadline_ms);
}

int64_t coordinator_deadline(const struct coordinator *coord)
{
    return MAX(coord->deadline_ms,
               coord->ticked_ms + coordinator_tick_interval_ms(coord));
}

enum phase coordinator_phase(const struct coordinator *coord)
{
    return coord->phase;
}

bool coordinator_has_member(const struct coordinator *coord, const char *id)
{
    return roster_find(&coord->roster, id) != NULL;
}

bool coordinator_is_empty(const struct coordinator *coord)
{
    return !coord->roster.members;
}

bool coordinator_is_new(const struct coordinator *coord)
{
    return coord->phase == PHASE_JOINING && coord->rejoined == 0;
}

bool coordinator_all_have_verdict(const struct coordinator *coord)
{
    return coord->phase == PHASE_OVER &&
           coord->members_with_verdict == roster_count(&coord->roster);
}
