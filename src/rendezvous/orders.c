/* What the coordinator tells its members. */
#include <stdlib.h>

#include "rendezvous/run_state.h"
#include "util/clock.h"
#include "util/xalloc.h"

void run_send(struct run *run, const struct seat *seat,
              const struct message *message)
{
    if (seat->link)
        run->effects.send(seat->link, message, run->effects.arg);
}

/* The tasks of a node write to one file, so one of them is enough. */
void run_notify(struct run *run, bool warning, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    for (EACH_SEAT(seat, &run->roster))
        if (seat->joined.join.task == 0)
            run_send(run, seat,
                     &(struct message){.type = MESSAGE_NOTICE,
                                       .remark = {text, warning}});
    free(text);
}

static void send_allowances(struct run *run, const struct seat *master)
{
    for (EACH_SEAT(seat, &run->roster)) {
        const struct join *join = &seat->joined.join;

        if (join->task != 0 || seat == master || !seat->active)
            continue;

        char *list = xasprintf("%s,%s", join->seen ? join->seen : "",
                               join->addresses ? join->addresses : "");
        run_send(
            run, master,
            &(struct message){.type = MESSAGE_ALLOW, .remark = {.text = list}});
        free(list);
    }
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

void run_send_order(struct run *run, const struct seat *seat)
{
    if (run->phase == PHASE_JOINING)
        return;
    if (run->phase == PHASE_PREPARING && seat->active &&
        seat->placement.index == 0 && (run->attempt == 0 || run->flexible))
        send_allowances(run, seat);
    run_send(run, seat,
             &(struct message){.type = MESSAGE_ORDER,
                               .order = order_for(run, seat)});
}

void run_send_dismissal(struct run *run, const struct seat *seat)
{
    struct order order = order_for(run, seat);

    order.phase = PHASE_OVER;
    order.dismissed = true;
    run_send(run, seat,
             &(struct message){.type = MESSAGE_ORDER, .order = order});
}
