/*
 * Passes each message and each tick to the file that handles it. Joins enter in
 * join.c, and closed connections in liveness.c.
 */
#include "src/coordinator/internal.h"

void coordinator_receive(struct coordinator *coord,
                         struct member_record *member,
                         const struct message *message, int64_t now_ms)
{
    coord->now_ms = now_ms;
    liveness_heard(coord, member);
    if (message->type == MESSAGE_HEARTBEAT)
        liveness_reply_to_heartbeat(coord, member, &message->heartbeat);
    else if (message->type == MESSAGE_MEMBER_STATE)
        member_state_handle(coord, member, &message->member_state);
    else if (message->type == MESSAGE_BALLOT)
        voters_handle_confirmation(coord, member, &message->ballot);
    else if (message->type == MESSAGE_BAD_NODES)
        bad_nodes_add_from_member(coord, &message->bad_nodes.list);
    else
        services_on_message(coord, member, message);
}

/* Workers that are not known to have exited 0 must not count as a success. */
static void force_quit(struct coordinator *coord)
{
    for (EACH_MEMBER(member, &coord->roster)) {
        struct cause cause = cause_of_early_stop(member->joined.join.node,
                                                 coord->signal, coord->now_ms);

        cause.message = "its workers had not exited after a second Ctrl-C";
        if (member->active && !member->workers_exited)
            coordinator_record_cause(coord, &cause, NULL);
    }
    phase_enter(coord, PHASE_OVER, "a second Ctrl-C has ended the wait");
}

/* Each part asks again for the deadlines that it still needs. */
void coordinator_tick(struct coordinator *coord, int64_t now_ms)
{
    coord->now_ms = coord->ticked_ms = now_ms;
    coord->deadline_ms = NEVER;
    if (coord->has_newcomers)
        growth_plan(coord);
    coord->has_newcomers = false;
    leaving_handle_stop_request(coord);
    liveness_tick(coord);
    services_on_tick(coord);
    if (coord->phase == PHASE_JOINING) {
        join_tick(coord);
    } else if (coord->phase != PHASE_OVER) {
        member_loss_send_new_count(coord);
        attempts_tick(coord);
    }
    if (now_ms >= coord->failure_deadline_ms)
        coordinator_stop_attempt(
            coord,
            "the others have had their time to explain a rank's failure");
    if (coord->phase == PHASE_STOPPING &&
        now_ms >= coord->force_quit_deadline_ms)
        force_quit(coord);
    if (coord->phase == PHASE_STOPPING)
        coordinator_wake_at(coord, coord->force_quit_deadline_ms);
    coordinator_wake_at(coord, coord->failure_deadline_ms);
    bad_nodes_tick(coord);
}
