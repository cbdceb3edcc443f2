/*
 * Handles a member_state message. Each one carries the member's whole state, so
 * the same fact arrives many times, and each step here must be safe to repeat.
 */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

static void set_signal_node(struct coordinator *coord,
                            const struct member_record *member)
{
    free(coord->signal_node);
    coord->signal_node = xstrdup(member->joined.join.node);
}

/*
 * In an elastic run, a signal to one launcher takes only its node away, as when
 * one of several Slurm jobs is preempted. The whole run stops if that launcher
 * is the coordinator, or if we are a substitute, which cannot change the nodes.
 */
static bool signal_removes_one_node(const struct coordinator *coord,
                                    const struct member_record *member)
{
    if (!coord->policy.tolerates_node_loss || coord->signal ||
        member == coord->embedding_member)
        return false;
    return !member->active ||
           (coord->policy.elastic && !coordinator_is_substitute(coord));
}

static void handle_leaving(struct coordinator *coord,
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
    set_signal_node(coord, member);
    coordinator_stop_attempt(coord, "a node is leaving on a signal");
}

static void handle_run_signal(struct coordinator *coord,
                              const struct member_record *member,
                              const struct member_state *state)
{
    bool is_first_signal = !coord->signal;
    bool is_first_force_quit =
        state->force_quit && coord->force_quit_deadline_ms == NEVER;

    if (!is_first_signal && !is_first_force_quit)
        return;
    coord->no_restart = true;
    if (is_first_signal) {
        coord->signal = state->signal;
        set_signal_node(coord, member);
    }
    if (is_first_force_quit)
        coord->force_quit_deadline_ms = coord->now_ms + FORCE_QUIT_TIMEOUT_MS;
    if (coord->phase == PHASE_STOPPING)
        send_run_state_to_all(coord);
    coordinator_stop_attempt(coord, "a launcher has received a signal");
    coordinator_wake_at(coord, coord->now_ms);
    if (is_first_signal)
        services_on_signal(coord);
}

static void handle_prepared(struct coordinator *coord,
                            struct member_record *member,
                            const struct member_state *state)
{
    coord->current.prepared_members += member->active && !member->prepared;
    member->prepared = true;
    if (member->active && member->placement.index == 0)
        coord->store_port = state->store_port;
}

static void handle_workers(struct coordinator *coord,
                           struct member_record *member,
                           const struct member_state *state)
{
    struct cause failure = state->failure;

    coord->no_restart |= state->cannot_restart;
    coord->current.stopped_workers +=
        state->stopped_workers - member->stopped_workers;
    member->stopped_workers = state->stopped_workers;
    if (failure.kind != CAUSE_NONE) {
        failure.at_ms = coord->now_ms - failure.age_ms;
        coordinator_record_cause(coord, &failure, member->node->key);
        coordinator_fail_attempt(coord, &failure);
    }
    /*
     * We did not stop these workers, so an earlier coordinator did. They may
     * exit 0 on its SIGTERM, and that must not pass for a finished job.
     */
    if (state->stopping && coord->phase < PHASE_STOPPING) {
        coord->current.restart_requested = true;
        coordinator_stop_attempt(coord, "a launcher is stopping its workers");
    }
    if (state->workers_exited)
        membership_mark_exited(coord, member, state->all_processes_gone);
}

/* This may free the member's record, if the member is leaving. */
void member_state_handle(struct coordinator *coord,
                         struct member_record *member,
                         const struct member_state *state)
{
    member->listen_port = state->listen_port;
    if (member == coord->embedding_member)
        coord->control_port = state->listen_port;
    if (coord->phase == PHASE_OVER && state->finished)
        membership_mark_has_verdict(coord, member);
    if (coord->phase == PHASE_OVER || coord->phase == PHASE_JOINING)
        return;
    if (state->signal && signal_removes_one_node(coord, member))
        handle_leaving(coord, member, state->signal);
    else if (state->signal)
        handle_run_signal(coord, member, state);
    if (state->checkpoint_due && !coord->checkpoint_due) {
        coord->checkpoint_due = true;
        send_run_state_to_all(coord);
    }
    /*
     * A member is not ready while workers of an older attempt still run there.
     */
    if (state->prepared == coord->attempt &&
        (state->all_processes_gone || state->attempt == coord->attempt))
        handle_prepared(coord, member, state);
    if (member->active && state->attempt == coord->attempt)
        handle_workers(coord, member, state);
    attempts_advance(coord);
}
