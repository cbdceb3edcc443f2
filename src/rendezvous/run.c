#include "rendezvous/run_state.h"

#include <stdlib.h>

#include "rendezvous/timing.h"
#include "util/clock.h"
#include "util/xalloc.h"

struct run *run_create(struct run_effects effects)
{
    struct run *run = xcalloc(1, sizeof(*run));

    run->effects = effects;
    run->due_ms = run->last_call_due_ms = run->reminder_due_ms = NEVER;
    run->collateral_due_ms = run->impatience_due_ms = NEVER;
    return run;
}

void run_destroy(struct run *run)
{
    roster_clear(&run->roster);
    cause_clear(&run->cause);
    cause_clear(&run->last_cause);
    free(run->signal_node);
    free(run);
}

void run_wake_at(struct run *run, int64_t due_ms)
{
    run->due_ms = MIN(run->due_ms, due_ms);
}

static void send_to(struct run *run, const struct seat *seat,
                    const struct message *message)
{
    if (seat->link)
        run->effects.send(seat->link, message, run->effects.arg);
}

/* Under Slurm all launchers write to one file, so one of each host is enough.
 */
void run_notify(struct run *run, bool warning, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    for (EACH_SEAT(seat, &run->roster))
        if (seat->joined.join.task == 0)
            send_to(run, seat,
                    &(struct message){.type = MESSAGE_NOTICE,
                                      .remark = {text, warning}});
    free(text);
}

static void send_allowances(struct run *run, const struct seat *master)
{
    for (EACH_SEAT(seat, &run->roster)) {
        const struct join *join = &seat->joined.join;

        if (join->task != 0 || seat == master)
            continue;

        char *list = xasprintf("%s,%s", join->seen ? join->seen : "",
                               join->addresses ? join->addresses : "");
        send_to(
            run, master,
            &(struct message){.type = MESSAGE_ALLOW, .remark = {.text = list}});
        free(list);
    }
}

void run_send_order(struct run *run, const struct seat *seat)
{
    struct order order = {
        .phase = run->phase,
        .attempt = run->attempt,
        .max_restarts = run->max_restarts,
        .store_port = run->store_port,
        .control_port = run->control_port,
        .signal = run->signal,
        .signal_node = run->signal_node,
        .impatient = run->impatience_due_ms != NEVER,
        .stopped_workers = run->stopped_workers,
        .placement = seat->placement,
        .cause = run->phase < PHASE_STOPPING ? run->last_cause : run->cause,
    };

    if (run->phase == PHASE_JOINING ||
        (run->phase == PHASE_PREPARING && seat->placement.index != 0))
        return;
    if (run->phase == PHASE_PREPARING && run->attempt == 0)
        send_allowances(run, seat);
    order.cause.at_ms = 0;
    send_to(run, seat,
            &(struct message){.type = MESSAGE_ORDER, .order = order});
}

void run_enter(struct run *run, enum phase phase)
{
    run->phase = phase;
    run->collateral_due_ms = NEVER;
    for (EACH_SEAT(seat, &run->roster))
        run_send_order(run, seat);
    /* Patience with silent members depends on the phase. */
    run_wake_at(run, run->now_ms);
}

static void stop(struct run *run)
{
    if (run->phase == PHASE_PREPARING || run->phase == PHASE_RUNNING)
        run_enter(run, PHASE_STOPPING);
}

void run_fail(struct run *run, const struct cause *cause)
{
    run->no_restart |= cause->final;
    cause_keep_better(&run->cause, cause);
    if (cause->blame != BLAME_COLLATERAL) {
        stop(run);
    } else if (run->phase == PHASE_RUNNING && run->collateral_due_ms == NEVER) {
        run->collateral_due_ms = run->now_ms + COLLATERAL_PATIENCE_MS;
        run_wake_at(run, run->collateral_due_ms);
    }
}

void run_forget_attempt(struct run *run)
{
    cause_clear(&run->cause);
    run->idle_seats = run->stopped_seats = run->stopped_workers = 0;
    for (EACH_SEAT(seat, &run->roster)) {
        seat->idle = seat->stopped = false;
        seat->stopped_workers = 0;
    }
}

static void restart(struct run *run)
{
    cause_clear(&run->last_cause);
    cause_keep_better(&run->last_cause, &run->cause);
    run_forget_attempt(run);
    run->attempt++;
    run_enter(run, PHASE_PREPARING);
}

bool run_may_restart(const struct run *run)
{
    return !run->no_restart && run->attempt < run->max_restarts;
}

void run_advance(struct run *run)
{
    int seats = roster_count(&run->roster);

    if (run->phase == PHASE_RUNNING && run->idle_seats == seats)
        run_enter(run,
                  run->cause.kind == CAUSE_NONE ? PHASE_OVER : PHASE_STOPPING);
    if (run->phase != PHASE_STOPPING || run->stopped_seats < seats)
        return;
    if (run_may_restart(run))
        restart(run);
    else
        run_enter(run, PHASE_OVER);
}

void run_settle_seat(struct run *run, struct seat *seat, bool stopped)
{
    run->idle_seats += !seat->idle;
    seat->idle = true;
    run->stopped_seats += stopped && !seat->stopped;
    seat->stopped |= stopped;
}

static void take_signal(struct run *run, const struct seat *seat,
                        const struct report *report)
{
    bool news = !run->signal;

    run->no_restart = true;
    if (news) {
        run->signal = report->signal;
        run->signal_node = xstrdup(seat->joined.join.node);
    }
    if (report->impatient && run->impatience_due_ms == NEVER) {
        run->impatience_due_ms = run->now_ms + IMPATIENCE_MS;
        news = true;
    }
    if (news && run->phase != PHASE_JOINING)
        run_enter(run, PHASE_STOPPING);
}

static void take_report(struct run *run, struct seat *seat,
                        const struct report *report)
{
    struct cause failure = report->failure;

    seat->door_port = report->door_port;
    if (seat->joined.join.hosts)
        run->control_port = report->door_port;
    if (run->phase == PHASE_OVER ||
        (run->phase == PHASE_JOINING && !run->rebuilding))
        return;
    if (report->signal)
        take_signal(run, seat, report);
    if (run->phase == PHASE_PREPARING && seat->placement.index == 0 &&
        report->prepared == run->attempt) {
        run->store_port = report->store_port;
        run_enter(run, PHASE_RUNNING);
    }
    if (report->attempt != run->attempt)
        return;
    run->no_restart |= report->spent;
    run->stopped_workers += report->stopped_workers - seat->stopped_workers;
    seat->stopped_workers = report->stopped_workers;
    failure.at_ms += run->now_ms;
    if (failure.kind != CAUSE_NONE)
        run_fail(run, &failure);
    if (report->idle)
        run_settle_seat(run, seat, report->stopped);
    run_advance(run);
}

void run_receive(struct run *run, struct seat *seat,
                 const struct message *message, int64_t now_ms)
{
    run->now_ms = now_ms;
    liveness_heard(run, seat);
    if (message->type == MESSAGE_BEAT)
        send_to(run, seat, message);
    else if (message->type == MESSAGE_REPORT)
        take_report(run, seat, &message->report);
}

/* Workers that are not known to have exited 0 make no success. */
static void stop_waiting(struct run *run)
{
    for (EACH_SEAT(seat, &run->roster)) {
        struct cause cause = cause_of_early_stop(seat->joined.join.node,
                                                 run->signal, run->now_ms);

        cause.message = "its workers had not exited after a second Ctrl-C";
        if (!seat->idle)
            cause_keep_better(&run->cause, &cause);
    }
    run_enter(run, PHASE_OVER);
}

void run_tick(struct run *run, int64_t now_ms)
{
    run->now_ms = now_ms;
    run->due_ms = NEVER;
    if (run->phase == PHASE_OVER)
        return;
    liveness_tick(run);
    if (run->phase == PHASE_JOINING)
        joining_tick(run);
    if (now_ms >= run->collateral_due_ms)
        stop(run);
    if (run->phase == PHASE_STOPPING && now_ms >= run->impatience_due_ms)
        stop_waiting(run);
    if (run->phase == PHASE_STOPPING)
        run_wake_at(run, run->impatience_due_ms);
    run_wake_at(run, run->collateral_due_ms);
}

int64_t run_due(const struct run *run)
{
    return run->due_ms;
}

enum phase run_phase(const struct run *run)
{
    return run->phase;
}

bool run_knows(const struct run *run, const char *id)
{
    return roster_find(&run->roster, id) != NULL;
}

bool run_is_empty(const struct run *run)
{
    return !run->roster.seats;
}
