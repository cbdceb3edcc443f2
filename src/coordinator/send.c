/* What the coordinator tells its members. */
#include <stdlib.h>

#include "src/coordinator/state.h"
#include "src/util/clock.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define NOTICES_PER_PERIOD 16384
#define NOTICE_PERIOD_MS 10000
#define ALLOWANCE_BYTES 8192

void run_send(struct run *run, const struct seat *seat,
              const struct message *message)
{
    if (seat->link)
        run->effects.send(seat->link, message, run->effects.arg);
}

/*
 * The tasks of a node write to one file, so one of them is enough. When a whole
 * rack falls silent, telling every node of every other would stall the run, so
 * past a budget only one node is told.
 */
void run_notify(struct run *run, bool warning, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);

    struct message notice = {.type = MESSAGE_NOTICE, .remark = {text, warning}};
    if (run->notices_sent == 0 ||
        run->now_ms - run->notices_from_ms >= NOTICE_PERIOD_MS) {
        run->notices_from_ms = run->now_ms;
        run->notices_sent = 0;
    }
    if (run->notices_sent < NOTICES_PER_PERIOD) {
        run->notices_sent += roster_count(&run->roster);
        for (EACH_SEAT(seat, &run->roster))
            if (seat->joined.join.task == 0)
                run_send(run, seat, &notice);
    } else if (!run_is_empty(run)) {
        run_send(run, run->host ? run->host : run->roster.seats, &notice);
    }
    free(text);
}

static void send_addresses(struct run *run, const struct seat *master,
                           struct strv *addresses)
{
    char *list = strv_join(addresses, ",");

    if (*list)
        run_send(
            run, master,
            &(struct message){.type = MESSAGE_ALLOW, .remark = {.text = list}});
    free(list);
    strv_clear(addresses);
}

void store_client_addresses(const struct seat *seat, struct strv *addresses)
{
    const struct join *join = &seat->joined.join;
    struct strv own = {0};

    /* One launcher answers for a node, and the store checks its own itself. */
    if (join->task != 0 || !seat->active || seat->lost ||
        seat->placement.index == 0)
        return;
    if (join->addresses)
        strv_split(&own, join->addresses, ",");
    if (join->seen && !strv_contains(&own, join->seen))
        strv_push(addresses, join->seen);
    strv_extend(addresses, own.items);
    strv_clear(&own);
}

static void send_allowances(struct run *run, const struct seat *master)
{
    struct strv addresses = {0};
    size_t bytes = 0;

    for (EACH_SEAT(seat, &run->roster)) {
        size_t known = addresses.count;

        store_client_addresses(seat, &addresses);
        for (; known < addresses.count; known++)
            bytes += strlen(addresses.items[known]) + 1;
        if (bytes >= ALLOWANCE_BYTES) {
            send_addresses(run, master, &addresses);
            bytes = 0;
        }
    }
    send_addresses(run, master, &addresses);
}

static struct order order_for(const struct run *run, const struct seat *seat)
{
    struct order order = {
        .phase = run->phase,
        .attempt = run->attempt,
        .lineage = run->lineage,
        .epoch = run->epoch,
        .restarts = run->restarts,
        .max_restarts = run->max_restarts,
        .timeout_ms = run->timeout_ms,
        .store_port = run->store_port,
        .control_port = run->control_port,
        .successors = run->phase == PHASE_RUNNING ? run->successors : NULL,
        .signal = run->signal,
        .signal_node = run->signal_node,
        .goodbye = run->progress.goodbye_signal != 0,
        .impatient = run->impatience_due_ms != NEVER,
        .checkpoint_due = run->checkpoint_due,
        .stopped_workers = run->progress.stopped_workers,
        .standby = !seat->active,
        .placement =
            seat->active ? seat->placement : run->roster.seats->placement,
        .cause =
            run->phase < PHASE_STOPPING ? run->last_cause : run->progress.cause,
    };

    order.cause.at_ms = 0;
    return order;
}

/* The number goes up whenever the cause is not that of the order before. */
static int number_cause(struct run *run, const struct cause *cause)
{
    struct message bare = {.type = MESSAGE_ORDER, .order.cause = *cause};

    if (!message_equal(&bare, &run->sent_cause)) {
        message_clear(&run->sent_cause);
        message_copy(&run->sent_cause, &bare);
        run->causes_sent++;
    }
    return run->causes_sent;
}

/* These two are most of an order's bytes, and so of what a restart costs. */
static void leave_out_repeats(struct run *run, struct seat *seat,
                              struct order *order)
{
    int cause = number_cause(run, &order->cause);

    order->same_placement = seat->active && seat->has_placement;
    order->same_cause = seat->cause_sent == cause;
    if (order->same_placement)
        order->placement = (struct placement){0};
    if (order->same_cause)
        order->cause = (struct cause){0};
    seat->has_placement = seat->active;
    seat->cause_sent = cause;
}

void run_send_order(struct run *run, struct seat *seat)
{
    if (run->phase == PHASE_JOINING)
        return;
    if (run->phase == PHASE_PREPARING && seat->active &&
        seat->placement.index == 0 && (run->attempt == 0 || run->flexible))
        send_allowances(run, seat);

    struct message message = {.type = MESSAGE_ORDER,
                              .order = order_for(run, seat)};
    if (seat->joined.join.reads_same)
        leave_out_repeats(run, seat, &message.order);
    run_send(run, seat, &message);
}

void run_send_dismissal(struct run *run, const struct seat *seat)
{
    struct order order = order_for(run, seat);

    order.phase = PHASE_OVER;
    order.dismissed = true;
    run_send(run, seat,
             &(struct message){.type = MESSAGE_ORDER, .order = order});
}
