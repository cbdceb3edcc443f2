/* The coordinator's half of the stall service: it routes each message. */
#include <stdlib.h>

#include "src/coordinator/services/stalls/state.h"
#include "src/util/xalloc.h"

static void handle_report(struct progress *progress,
                          const struct member_record *member,
                          const struct progress_report *report)
{
    int workers = member->joined.join.workers;

    for (int i = 0; i < workers && i < (int)report->steps.count; i++) {
        int64_t *steps =
            &progress->facts[member->placement.first_rank + i].steps;

        if (report->steps.items[i] > *steps)
            progress->stepped_ms = coordinator_now_ms(progress->coord);
        *steps = report->steps.items[i];
        coordinator_note_steps(progress->coord, *steps);
    }
    if (report->expected) {
        progress->stalls->has_watched = true;
        progress->step_us = report->step_us;
    }
    settings_merge(progress, member, report);
    for (size_t i = 0; i < report->windows.count; i++)
        stragglers_add_window(progress, member, &report->windows.items[i]);
    hangs_handle_report(progress, member, report);
}

/*
 * Every node may warn that its workers cannot be watched. Only one prints it.
 */
static void handle_warning(struct stalls *stalls,
                           const struct member_record *member,
                           const struct stall_event *event)
{
    bool is_true_of_run =
        event->kind == STALL_NO_PROBE ||
        (event->kind == STALL_NO_STEPS && !stalls->has_watched);

    if (!is_true_of_run || !event->text || stalls->warned_of_unwatched)
        return;
    stalls->warned_of_unwatched = true;
    coordinator_send(
        stalls->coord, member,
        &(struct message){MESSAGE_NOTICE,
                          .notice = {event->text, .warning = true}});
}

static int attempt_of(const struct message *message)
{
    return message->type == MESSAGE_PROGRESS ? message->progress.attempt
           : message->type == MESSAGE_STACK  ? message->stack.attempt
                                             : message->record_report.attempt;
}

static void on_message(void *state, const struct member_record *member,
                       const struct message *message)
{
    struct stalls *stalls = state;

    if (message->type == MESSAGE_STALL) {
        handle_warning(stalls, member, &message->stall);
        return;
    }
    if (!coordinator_has_workers(stalls->coord) ||
        attempt_of(message) != coordinator_attempt(stalls->coord))
        return;

    struct progress *progress = progress_get(stalls);
    if (!progress_covers(progress, member))
        return;
    if (message->type == MESSAGE_PROGRESS)
        handle_report(progress, member, &message->progress);
    else if (message->type == MESSAGE_RECORD_REPORT)
        comparison_handle_report(progress->comparison, member,
                                 &message->record_report);
    else if (progress->round.open &&
             message->stack.round == progress->round.number)
        diagnosis_add(progress->round.diagnosis, &message->stack);
}

static void on_tick(void *state)
{
    struct stalls *stalls = state;
    struct progress *progress =
        coordinator_phase(stalls->coord) == PHASE_RUNNING &&
                cause_may_have_waited(coordinator_cause(stalls->coord))
            ? progress_get(stalls)
            : stalls->progress;

    if (!progress)
        return;
    comparison_tick(progress->comparison);
    hangs_tick(progress);
    failures_tick(progress);
}

static bool delays_success(void *state)
{
    const struct progress *progress = ((struct stalls *)state)->progress;

    return progress && comparison_delays_end(progress->comparison);
}

static void explain_failure(void *state)
{
    const struct progress *progress = ((struct stalls *)state)->progress;

    if (progress)
        failures_explain(progress);
}

/*
 * The attempt goes on if the member's workers had finished. The others report
 * nothing while they hang, so what we know of them must be kept. If there is no
 * state yet we make it now, while the roster still has all of the ranks.
 */
static void on_member_removed(void *state, const struct member_record *member)
{
    struct stalls *stalls = state;

    if (!member->active || !coordinator_has_workers(stalls->coord))
        return;

    struct progress *progress = progress_get(stalls);
    if (!progress_covers(progress, member))
        return;
    comparison_go_on_without(progress->comparison, member);
    hangs_go_on_without(progress,
                        &progress->by_member[member->placement.index]);
}

static void *create(struct coordinator *coord)
{
    struct stalls *stalls = xcalloc(1, sizeof(*stalls));

    *stalls = (struct stalls){coord, .replaced_position = NO_POSITION};
    return stalls;
}

const struct coordinator_service stalls_coordinator_service = {
    .messages = MESSAGE_BIT(MESSAGE_PROGRESS) | MESSAGE_BIT(MESSAGE_STACK) |
                MESSAGE_BIT(MESSAGE_STALL) | MESSAGE_BIT(MESSAGE_RECORD_REPORT),
    .create = create,
    .destroy = free,
    .on_message = on_message,
    .on_tick = on_tick,
    .on_member_removed = on_member_removed,
    .delays_success = delays_success,
    .explain_failure = explain_failure,
    .on_attempt_over = progress_forget,
    .on_query = stalls_on_query,
    .send_details = stalls_send_stacks,
    .fill_member_status = stalls_fill_member_status,
};
