/*
 * Handles a member_state message. Each one carries the member's whole state, so
 * the same fact arrives many times, and each step here must be safe to repeat.
 */
#include "src/coordinator/internal.h"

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
    coord->cannot_restart |= state->cannot_restart;
    coord->current.stopped_workers +=
        state->stopped_workers - member->stopped_workers;
    member->stopped_workers = state->stopped_workers;
    if (failure.kind != CAUSE_NONE) {
        failure.at_ms = coord->now_ms - failure.age_ms;
        member->error_id = cause_error_id(&failure);
        member->failed_ranks =
            MIN(failure.failed_ranks, member->joined.join.workers);
        member->node->has_failed |= failure.blame == BLAME_ROOT_CAUSE &&
                                    !cause_may_have_waited(&failure);
        if (failure.node_is_unfit && coord->policy.tolerates_node_loss) {
            failure.final = false;
            exclusion_mark_unfit(coord, member->node);
        }
        coordinator_record_cause(coord, &failure,
                                 failure.in_collective == ENDED_WHILE_WAITING
                                     ? NULL
                                     : member->node->key);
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

/* This may free the member's record, or reset the coordinator. */
void member_state_handle(struct coordinator *coord,
                         struct member_record *member,
                         const struct member_state *state)
{
    bool all_had_stopped =
        coord->phase == PHASE_STOPPING &&
        coord->current.stopped_members == coord->active_members;

    if (state->listen_port)
        member->listen_port = state->listen_port;
    if (member == coord->embedding_member)
        coord->control_port = member->listen_port;
    if (coord->phase == PHASE_OVER && state->finished)
        membership_mark_has_verdict(coord, member);
    if (coord->phase == PHASE_OVER)
        return;
    health_handle_report(coord, member, &state->health);
    if (coord->phase == PHASE_JOINING)
        return;
    if (state->signal)
        leaving_handle_signal(coord, member, state);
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
    /*
     * The decision after a stop looks at every member. If it waits for each
     * member's health checks, their results must share a tick.
     */
    if (all_had_stopped)
        coordinator_wake_at(coord, coord->now_ms);
    else
        attempts_advance(coord);
}
