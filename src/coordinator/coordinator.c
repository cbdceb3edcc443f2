#include "src/coordinator/state.h"

#include <stdlib.h>

#include "src/util/clock.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* Stands in for a daemon whose members all wait for it. */
#define STAND_IN_SUCCESSORS 1
#define SEATS_PER_MS_OF_GAP 256

static void init(struct run *run, struct run_effects effects)
{
    *run = (struct run){.effects = effects, .now_ms = run->now_ms};
    run->ticked_ms = NO_CONTACT;
    run->due_ms = run->last_call_due_ms = run->reminder_due_ms = NEVER;
    run->collateral_due_ms = run->impatience_due_ms = NEVER;
    run->growth_due_ms = run->vacancy_due_ms = NEVER;
}

static void clear(struct run *run)
{
    run_forget_attempt(run);
    run_services_destroy(run);
    roster_clear(&run->roster);
    cause_clear(&run->last_cause);
    message_clear(&run->sent_cause);
    strv_clear(&run->electorate.absent);
    free(run->lineage);
    free(run->epoch);
    free(run->successors);
    free(run->signal_node);
}

struct run *run_create(struct run_effects effects)
{
    struct run *run = xcalloc(1, sizeof(*run));

    init(run, effects);
    return run;
}

void run_destroy(struct run *run)
{
    clear(run);
    free(run);
}

/* The members will call again, and bring what they know. */
void run_reset(struct run *run)
{
    for (EACH_SEAT(seat, &run->roster))
        if (seat->link)
            run->effects.drop(seat->link, run->effects.arg);
    clear(run);
    init(run, run->effects);
}

void run_wake_at(struct run *run, int64_t due_ms)
{
    run->due_ms = MIN(run->due_ms, due_ms);
}

/*
 * A tick looks at every seat. If each seat's event could have a tick of its
 * own, the cost would grow with the square of the run.
 */
int64_t run_tick_gap_ms(const struct run *run)
{
    return roster_count(&run->roster) / SEATS_PER_MS_OF_GAP;
}

/* For the same reason, one tick considers all who have come since the last. */
void run_note_newcomer(struct run *run)
{
    run->has_newcomers = true;
    run_wake_at(run, run->now_ms);
}

bool run_is_stand_in(const struct run *run)
{
    return run->under_daemon && run->host;
}

void run_enter(struct run *run, enum phase phase)
{
    run->phase = phase;
    run->collateral_due_ms = run->growth_due_ms = run->vacancy_due_ms = NEVER;
    for (EACH_SEAT(seat, &run->roster))
        run_send_order(run, seat);
    /* Patience with silent members depends on the phase. */
    run_wake_at(run, run->now_ms);
}

void run_stop(struct run *run)
{
    if (run->phase == PHASE_PREPARING || run->phase == PHASE_RUNNING)
        run_enter(run, PHASE_STOPPING);
}

void run_fail(struct run *run, const struct cause *cause)
{
    run->no_restart |= cause->final;
    cause_keep_better(&run->progress.cause, cause);
    if (cause->blame != BLAME_COLLATERAL) {
        run_stop(run);
    } else if (run->phase != PHASE_STOPPING &&
               run->collateral_due_ms == NEVER) {
        run->collateral_due_ms = run->now_ms + COLLATERAL_PATIENCE_MS;
        run_wake_at(run, run->collateral_due_ms);
    }
}

void run_forget_attempt(struct run *run)
{
    run_services_attempt_over(run);
    cause_clear(&run->progress.cause);
    free(run->progress.culprit);
    run->progress = (struct progress){0};
    for (EACH_SEAT(seat, &run->roster)) {
        seat->acked = seat->idle = seat->stopped = false;
        seat->stopped_workers = 0;
    }
}

bool run_may_restart(const struct run *run)
{
    return !run->no_restart &&
           (run->flexible || run->restarts < run->max_restarts);
}

static void start_workers(struct run *run)
{
    int successors = run->under_daemon ? STAND_IN_SUCCESSORS
                     : run->flexible   ? MAX_SUCCESSORS
                                       : 0;

    /* A daemon could not tell its own isolation from the loss of one node. */
    if (run->under_daemon && run->flexible &&
        run->roster.seats->placement.group_world_size == 1)
        successors = 0;
    if (!run_is_stand_in(run)) {
        free(run->successors);
        run->successors = roster_list_successors(&run->roster, successors);
    }
    quorum_enrol(run, run->active_seats);
    run_enter(run, PHASE_RUNNING);
    regroup_consider_growth(run);
}

void run_advance(struct run *run)
{
    struct progress *progress = &run->progress;

    if (run->phase == PHASE_PREPARING &&
        progress->acked_seats == run->active_seats && quorum_has_acked(run)) {
        start_workers(run);
        /* A rebuilt run may have heard of a failure already. */
        if (progress->cause.kind != CAUSE_NONE)
            run_fail(run, &progress->cause);
    }
    if (run->phase == PHASE_RUNNING &&
        progress->idle_seats == run->active_seats)
        run_enter(run,
                  progress->cause.kind == CAUSE_NONE && !progress->regrouping
                      ? PHASE_OVER
                      : PHASE_STOPPING);
    if (run->phase == PHASE_STOPPING &&
        progress->stopped_seats == run->active_seats)
        regroup_next(run);
}

void run_settle_seat(struct run *run, struct seat *seat, bool stopped)
{
    run->progress.idle_seats += !seat->idle;
    seat->idle = true;
    run->progress.stopped_seats += stopped && !seat->stopped;
    seat->stopped |= stopped;
}

void run_mark_told(struct run *run, struct seat *seat)
{
    run->told_seats += !seat->told;
    seat->told = true;
}

void run_unseat(struct run *run, struct seat *seat)
{
    run_services_seat_gone(run, seat);
    if (seat->link)
        run->effects.drop(seat->link, run->effects.arg);
    if (seat->active) {
        run->active_seats--;
        run->progress.acked_seats -= seat->acked;
        run->progress.idle_seats -= seat->idle;
        run->progress.stopped_seats -= seat->stopped;
    }
    quorum_note_leaving(run, seat);
    run->told_seats -= seat->told;
    run->veterans -= seat->joined.join.veteran;
    if (seat == run->host)
        run->host = NULL;
    roster_remove(&run->roster, seat);
}

/* In an elastic run, a signal to one launcher takes only its node away. */
static void take_goodbye(struct run *run, struct seat *seat, int signal)
{
    if (seat->goodbye_signal)
        return;
    seat->goodbye_signal = signal;
    seat->goodbye_ms = run->now_ms;
    run_wake_at(run, run->now_ms);
    if (!seat->active)
        return;
    run->progress.goodbye_signal = signal;
    run->progress.lost_node = true;
    free(run->signal_node);
    run->signal_node = xstrdup(seat->joined.join.node);
    run_stop(run);
}

static void take_signal(struct run *run, struct seat *seat,
                        const struct report *report)
{
    bool news = !run->signal;

    if (run->flexible && (run->elastic || !seat->active) && !run->signal &&
        seat != run->host && (!seat->active || !run_is_stand_in(run))) {
        take_goodbye(run, seat, report->signal);
        return;
    }
    run->no_restart = true;
    if (news) {
        run->signal = report->signal;
        free(run->signal_node);
        run->signal_node = xstrdup(seat->joined.join.node);
    }
    if (report->impatient && run->impatience_due_ms == NEVER) {
        run->impatience_due_ms = run->now_ms + IMPATIENCE_MS;
        news = true;
    }
    if (news)
        run_enter(run, PHASE_STOPPING);
}

static void take_ack(struct run *run, struct seat *seat,
                     const struct report *report)
{
    run->progress.acked_seats += seat->active && !seat->acked;
    seat->acked = true;
    if (seat->active && seat->placement.index == 0)
        run->store_port = report->store_port;
}

static void take_failure(struct run *run, const struct seat *seat,
                         struct cause failure)
{
    failure.at_ms += run->now_ms;
    if (cause_keep_better(&run->progress.cause, &failure)) {
        free(run->progress.culprit);
        run->progress.culprit = xstrdup(seat->node->key);
    }
    run_fail(run, &failure);
}

static void take_progress(struct run *run, struct seat *seat,
                          const struct report *report)
{
    run->no_restart |= report->spent;
    run->progress.stopped_workers +=
        report->stopped_workers - seat->stopped_workers;
    seat->stopped_workers = report->stopped_workers;
    if (report->failure.kind != CAUSE_NONE)
        take_failure(run, seat, report->failure);
    /* Another coordinator stopped them, so exit 0 does not mean success. */
    if (report->stopping && run->phase < PHASE_STOPPING) {
        run->progress.regrouping = true;
        run_stop(run);
    }
    if (report->idle)
        run_settle_seat(run, seat, report->stopped);
}

static void announce_checkpoint(struct run *run)
{
    run->checkpoint_due = true;
    for (EACH_SEAT(seat, &run->roster))
        run_send_order(run, seat);
}

static void take_report(struct run *run, struct seat *seat,
                        const struct report *report)
{
    seat->door_port = report->door_port;
    if (seat == run->host)
        run->control_port = report->door_port;
    if (run->phase == PHASE_OVER && report->finished)
        run_mark_told(run, seat);
    if (run->phase == PHASE_OVER || run->phase == PHASE_JOINING)
        return;
    if (report->signal)
        take_signal(run, seat, report);
    if (report->checkpoint_due && !run->checkpoint_due)
        announce_checkpoint(run);
    /* It may still be killing workers that another coordinator started. */
    if (report->prepared == run->attempt &&
        (report->stopped || report->attempt == run->attempt))
        take_ack(run, seat, report);
    if (seat->active && report->attempt == run->attempt)
        take_progress(run, seat, report);
    run_advance(run);
}

void run_receive(struct run *run, struct seat *seat,
                 const struct message *message, int64_t now_ms)
{
    run->now_ms = now_ms;
    liveness_heard(run, seat);
    if (message->type == MESSAGE_BEAT)
        liveness_answer_beat(run, seat, &message->beat);
    else if (message->type == MESSAGE_REPORT)
        take_report(run, seat, &message->report);
    run_services_receive(run, seat, message);
}

/* Workers that are not known to have exited 0 make no success. */
static void stop_waiting(struct run *run)
{
    for (EACH_SEAT(seat, &run->roster)) {
        struct cause cause = cause_of_early_stop(seat->joined.join.node,
                                                 run->signal, run->now_ms);

        cause.message = "its workers had not exited after a second Ctrl-C";
        if (seat->active && !seat->idle)
            cause_keep_better(&run->progress.cause, &cause);
    }
    run_enter(run, PHASE_OVER);
}

void run_tick(struct run *run, int64_t now_ms)
{
    run->now_ms = run->ticked_ms = now_ms;
    run->due_ms = NEVER;
    if (run->has_newcomers)
        regroup_consider_growth(run);
    run->has_newcomers = false;
    liveness_tick(run);
    run_services_tick(run);
    if (run->phase == PHASE_JOINING)
        joining_tick(run);
    else if (run->phase != PHASE_OVER)
        regroup_tick(run);
    if (now_ms >= run->collateral_due_ms)
        run_stop(run);
    if (run->phase == PHASE_STOPPING && now_ms >= run->impatience_due_ms)
        stop_waiting(run);
    if (run->phase == PHASE_STOPPING)
        run_wake_at(run, run->impatience_due_ms);
    run_wake_at(run, run->collateral_due_ms);
}

int64_t run_due(const struct run *run)
{
    return MAX(run->due_ms, run->ticked_ms + run_tick_gap_ms(run));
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

bool run_is_unbegun(const struct run *run)
{
    return run->phase == PHASE_JOINING && run->veterans == 0;
}

bool run_has_told_all(const struct run *run)
{
    return run->phase == PHASE_OVER &&
           run->told_seats == roster_count(&run->roster);
}
