/* What the coordinator tells its members. */
#include <stdlib.h>

#include "src/coordinator/state.h"
#include "src/util/clock.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define NOTICES_PER_PERIOD 16384
#define NOTICE_PERIOD_MS 10000
#define ALLOWANCE_BYTES 8192

void coordinator_send(struct coordinator *coord,
                      const struct member_record *member,
                      const struct message *message)
{
    if (member->link)
        coord->effects.send(member->link, message, coord->effects.arg);
}

/*
 * The tasks of a node write to one file, so one of them is enough. When a whole
 * rack falls silent, telling every node of every other would stall the run, so
 * past a budget only one node is told.
 */
void coordinator_notify(struct coordinator *coord, bool warning,
                        const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);

    struct message notice = {.type = MESSAGE_NOTICE, .notice = {text, warning}};
    if (coord->notices_sent == 0 ||
        coord->now_ms - coord->notices_from_ms >= NOTICE_PERIOD_MS) {
        coord->notices_from_ms = coord->now_ms;
        coord->notices_sent = 0;
    }
    if (coord->notices_sent < NOTICES_PER_PERIOD) {
        coord->notices_sent += roster_count(&coord->roster);
        for (EACH_MEMBER(member, &coord->roster))
            if (member->joined.join.task == 0)
                coordinator_send(coord, member, &notice);
    } else if (!coordinator_is_empty(coord)) {
        coordinator_send(coord,
                         coord->embedding_member ? coord->embedding_member
                                                 : coord->roster.members,
                         &notice);
    }
    free(text);
}

static void send_addresses(struct coordinator *coord,
                           const struct member_record *master,
                           struct strv *addresses)
{
    if (addresses->count > 0)
        coordinator_send(
            coord, master,
            &(struct message){.type = MESSAGE_STORE_ACL,
                              .store_acl = {str_list_of(addresses)}});
    strv_clear(addresses);
}

void store_client_addresses(const struct member_record *member,
                            struct strv *addresses)
{
    const struct join *join = &member->joined.join;

    /* One launcher answers for a node, and the store checks its own itself. */
    if (join->task != 0 || !member->active || member->lost ||
        member->placement.index == 0)
        return;
    if (join->source_address &&
        !str_list_contains(join->addresses, join->source_address))
        strv_push(addresses, join->source_address);
    strv_push_list(addresses, join->addresses);
}

static void send_allowances(struct coordinator *coord,
                            const struct member_record *master)
{
    struct strv addresses = {0};
    size_t bytes = 0;

    for (EACH_MEMBER(member, &coord->roster)) {
        size_t known = addresses.count;

        store_client_addresses(member, &addresses);
        for (; known < addresses.count; known++)
            bytes += strlen(addresses.items[known]) + 1;
        if (bytes >= ALLOWANCE_BYTES) {
            send_addresses(coord, master, &addresses);
            bytes = 0;
        }
    }
    send_addresses(coord, master, &addresses);
}

static struct run_state order_for(const struct coordinator *coord,
                                  const struct member_record *member)
{
    struct run_state order = {
        .phase = coord->phase,
        .attempt = coord->attempt,
        .run_instance_id = coord->run_instance_id,
        .membership_id = coord->membership_id,
        .restarts = coord->restarts,
        .max_restarts = coord->max_restarts,
        .timeout_ms = coord->timeout_ms,
        .store_port = coord->store_port,
        .control_port = coord->control_port,
        .failover_candidates = {coord->roster.failover_candidates,
                                coord->phase == PHASE_RUNNING
                                    ? coord->roster.failover_candidate_count
                                    : 0},
        .signal = coord->signal,
        .signal_node = coord->signal_node,
        .node_is_leaving = coord->current.leaving_signal != 0,
        .force_quit = coord->force_quit_deadline_ms != NEVER,
        .checkpoint_due = coord->checkpoint_due,
        .stopped_workers = coord->current.stopped_workers,
        .standby = !member->active,
        .placement = member->active ? member->placement
                                    : coord->roster.members->placement,
        .cause = coord->phase < PHASE_STOPPING ? coord->last_cause
                                               : coord->current.cause,
    };

    order.cause.age_ms = 0;
    return order;
}

/* The number goes up whenever the cause is not that of the order before. */
static int number_cause(struct coordinator *coord, const struct cause *cause)
{
    struct message bare = {.type = MESSAGE_RUN_STATE,
                           .run_state.cause = *cause};

    if (!message_equal(&bare, &coord->sent_cause)) {
        message_replace(&coord->sent_cause, &bare);
        coord->causes_sent++;
    }
    return coord->causes_sent;
}

/* These two are most of an order's bytes, and so of what a restart costs. */
static void leave_out_repeats(struct coordinator *coord,
                              struct member_record *member,
                              struct run_state *order)
{
    int cause = number_cause(coord, &order->cause);

    order->same_placement = member->active && member->has_placement;
    order->same_cause = member->cause_sent == cause;
    if (order->same_placement)
        order->placement = (struct placement){0};
    if (order->same_cause)
        order->cause = (struct cause){0};
    member->has_placement = member->active;
    member->cause_sent = cause;
}

void send_run_state(struct coordinator *coord, struct member_record *member)
{
    if (coord->phase == PHASE_JOINING)
        return;
    if (coord->phase == PHASE_STARTING && member->active &&
        member->placement.index == 0 &&
        (coord->attempt == 0 || coord->tolerates_node_loss))
        send_allowances(coord, member);

    struct message message = {.type = MESSAGE_RUN_STATE,
                              .run_state = order_for(coord, member)};
    leave_out_repeats(coord, member, &message.run_state);
    coordinator_send(coord, member, &message);
}

void send_removal(struct coordinator *coord, const struct member_record *member)
{
    struct run_state order = order_for(coord, member);

    order.phase = PHASE_OVER;
    order.removed = true;
    coordinator_send(
        coord, member,
        &(struct message){.type = MESSAGE_RUN_STATE, .run_state = order});
}
