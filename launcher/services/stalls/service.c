/*
 * The launcher's half of finding hangs, stragglers and ranks that are out of
 * step. It reports the workers' steps and collectives to the coordinator, and
 * collects stacks when that asks.
 * It judges nothing itself, since only the coordinator sees all ranks.
 */
#include <event2/event.h>
#include <stdlib.h>

#include "launcher/services/service.h"
#include "launcher/services/stalls/record_reporter.h"
#include "launcher/services/stalls/stack_collector.h"
#include "launcher/services/stalls/step_counts.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/suspend_clock.h"
#include "src/util/xalloc.h"
#include "src/wire/stall_timing.h"

/* _rankrun_probe/__init__.py reads this, and expects none, cpu or all. */
#define TIMING_VARIABLE "RANKRUN_PROBE_TIMING"
/* This one has the value of --collectives. */
#define COLLECTIVES_VARIABLE "RANKRUN_PROBE_COLLECTIVES"
#define POLLS_PER_LIMIT 8
#define POLL_INTERVAL_MIN_MS 50
#define POLL_INTERVAL_MAX_MS 5000

struct stall_monitor {
    const struct service_context *context;
    const struct plan *plan;
    struct suspend_clock clock; /* so that a suspended job has not hung */
    struct step_counts *counts;
    struct probe_connections connections;
    struct stack_collector *collector;
    struct record_reporter *records;
    pid_t *pids;
    struct api_client **step_reporters; /* by worker; may be NULL */
    int step_reporter_count;
    bool has_manual_progress; /* through rankctl progress or the library */
    struct api_client **breakpoints; /* the callers that are at one */
    size_t breakpoint_count;
    bool report_pending;
    int64_t progress_ms, reported_ms, polled_ms;
    bool only_waits;  /* as in progress_report */
    int64_t moved_ms; /* when that was last found to be false */
};

/* A wrapper script may go on to something else once its Python has ended. */
static bool expects_progress(const struct stall_monitor *monitor)
{
    return monitor->has_manual_progress || monitor->step_reporter_count > 0;
}

static void send_progress(struct stall_monitor *monitor, int round)
{
    const struct plan *plan = monitor->plan;

    monitor->reported_ms = suspend_clock_read(&monitor->clock);
    monitor->report_pending = false;
    /* A breakpoint counts as progress, which pauses the whole run's limits. */
    if (monitor->breakpoint_count > 0)
        monitor->progress_ms = monitor->moved_ms = monitor->reported_ms;

    struct progress_report progress = {
        .attempt = monitor->context->run->attempt,
        .round = round,
        .expected =
            expects_progress(monitor) && !plan_has_independent_workers(plan),
        .quiet_ms = monitor->reported_ms - monitor->progress_ms,
        .step_us = step_counts_step_us(monitor->counts),
        .steps = step_counts_totals(monitor->counts),
        .windows = step_counts_pop_windows(monitor->counts),
        .only_waits = monitor->only_waits,
        .waited_ms =
            monitor->only_waits ? monitor->reported_ms - monitor->moved_ms : 0,
        .warn_ms = plan_number(plan, OPT_HANG_WARN),
        .timeout_ms = plan_number(plan, OPT_HANG_TIMEOUT),
        .replaces = plan_number(plan, OPT_STRAGGLERS) == STRAGGLERS_REPLACE,
        .ignores_stragglers =
            plan_number(plan, OPT_STRAGGLERS) == STRAGGLERS_OFF,
        .checkpoint_ms = plan->checkpoint.notice_ms,
    };
    service_send(monitor->context, &(struct message){.type = MESSAGE_PROGRESS,
                                                     .progress = progress});
}

/* Reads the answers to the last poll. A worker that has exited cannot move. */
static void check_for_deadlock(struct stall_monitor *monitor)
{
    int running = 0, waiting = 0;

    for (int i = 0; i < monitor->plan->workers; i++) {
        if (monitor->pids[i] == WORKER_GONE)
            continue;
        running++;
        waiting += probe_connections_take_only_waited(&monitor->connections, i);
    }

    bool all_wait =
        waiting > 0 && waiting == running && !expects_progress(monitor);
    monitor->report_pending |= all_wait != monitor->only_waits;
    monitor->only_waits = all_wait;
    if (!all_wait)
        monitor->moved_ms = suspend_clock_read(&monitor->clock);
}

/*
 * Each question to a probe clears its has_only_waited. A collection of stacks
 * reads that flag at its end, so before the first step we ask nothing
 * meanwhile.
 */
static void poll_probes(struct stall_monitor *monitor)
{
    if (stack_collector_is_busy(monitor->collector) &&
        !expects_progress(monitor))
        return;
    check_for_deadlock(monitor);
    if (probe_connections_ask_if_busy(&monitor->connections)) {
        monitor->progress_ms = monitor->polled_ms;
        monitor->report_pending = true;
    }
}

static int64_t poll_deadline_ms(const struct stall_monitor *monitor)
{
    int64_t warn_ms = plan_number(monitor->plan, OPT_HANG_WARN);
    int64_t timeout_ms = plan_number(monitor->plan, OPT_HANG_TIMEOUT);
    int64_t limit_ms =
        MIN(warn_ms ? warn_ms : NEVER, timeout_ms ? timeout_ms : NEVER);

    if (limit_ms == NEVER)
        return NEVER;
    return MAX(monitor->progress_ms, monitor->polled_ms) +
           MAX(MIN(limit_ms / POLLS_PER_LIMIT, POLL_INTERVAL_MAX_MS),
               POLL_INTERVAL_MIN_MS);
}

/*
 * Sends a progress report and polls the probes if either is due, and sets the
 * timer. The clock notices a suspension only by a late timer, so one is set
 * whenever a hang limit applies.
 */
static void run_due_work(struct stall_monitor *monitor)
{
    int64_t now_ms = suspend_clock_read(&monitor->clock);
    int64_t report_deadline_ms =
        monitor->reported_ms +
        report_interval_ms(monitor->context->run->placement.members);

    if (monitor->report_pending && now_ms >= report_deadline_ms)
        send_progress(monitor, 0);
    if (now_ms >= poll_deadline_ms(monitor)) {
        monitor->polled_ms = now_ms;
        poll_probes(monitor);
    }

    int64_t deadline_ms = poll_deadline_ms(monitor);
    suspend_clock_wake_at(&monitor->clock,
                          monitor->report_pending
                              ? MIN(deadline_ms, report_deadline_ms)
                              : deadline_ms);
}

static void timer_cb(evutil_socket_t fd, short events, void *monitor)
{
    run_due_work(monitor);
}

static void note_progress(void *arg)
{
    struct stall_monitor *monitor = arg;
    const struct service_links *links = &monitor->context->links;

    links->stepped(step_counts_most(monitor->counts), links->arg);
    monitor->progress_ms = suspend_clock_read(&monitor->clock);
    monitor->report_pending = true;
    run_due_work(monitor);
}

static void stacks_collected_cb(int round, void *arg)
{
    struct stall_monitor *monitor = arg;

    check_for_deadlock(monitor);
    record_reporter_flush(monitor->records);
    send_progress(monitor, round);
}

static void *create(const struct service_context *context)
{
    struct stall_monitor *monitor = xcalloc(1, sizeof(*monitor));
    int workers = context->node->plan->workers;

    monitor->context = context;
    monitor->plan = context->node->plan;
    suspend_clock_init(&monitor->clock, context->base, timer_cb, monitor);
    monitor->progress_ms = suspend_clock_read(&monitor->clock);
    monitor->records = record_reporter_create(context);
    monitor->counts = step_counts_create(workers);
    monitor->pids = xcalloc(workers + 1, sizeof(pid_t));
    monitor->step_reporters = xcalloc(workers + 1, sizeof(struct api_client *));
    monitor->connections = (struct probe_connections){
        .base = context->base, .busy = note_progress, .arg = monitor};
    monitor->collector =
        stack_collector_create(context, &monitor->connections, monitor->pids,
                               stacks_collected_cb, monitor);
    suspend_clock_wake_at(&monitor->clock, poll_deadline_ms(monitor));
    return monitor;
}

static void destroy(void *state)
{
    struct stall_monitor *monitor = state;

    stack_collector_destroy(monitor->collector);
    record_reporter_destroy(monitor->records);
    probe_connections_clear(&monitor->connections);
    step_counts_destroy(monitor->counts);
    suspend_clock_clear(&monitor->clock);
    free(monitor->breakpoints);
    free(monitor->step_reporters);
    free(monitor->pids);
    free(monitor);
}

/* On a GPU, timing has to be asked for: see docs/stalls.md. */
static void amend_worker(void *state, int worker, struct spawn *spawn)
{
    static const char *const modes[] = {[COLLECTIVES_OFF] = "off",
                                        [COLLECTIVES_AUTO] = "auto",
                                        [COLLECTIVES_LIVE] = "live"};
    const struct plan *plan = ((struct stall_monitor *)state)->plan;

    if (plan_on(plan, OPT_NO_PROBE) || plan_has_independent_workers(plan))
        return;
    env_set(&spawn->env, COLLECTIVES_VARIABLE, "%s",
            modes[plan_number(plan, OPT_COLLECTIVES)]);
    env_set(&spawn->env, TIMING_VARIABLE, "%s",
            plan_number(plan, OPT_STRAGGLERS) == STRAGGLERS_OFF       ? "none"
            : plan->settings[OPT_STRAGGLERS].origin != ORIGIN_DEFAULT ? "all"
                                                                      : "cpu");
}

static void on_worker_started(void *state, int worker, pid_t pid)
{
    ((struct stall_monitor *)state)->pids[worker] = pid;
}

/*
 * Reports at once, since the last steps must be known before the run is
 * over.
 */
static void on_worker_exited(void *state, int worker, int status)
{
    struct stall_monitor *monitor = state;

    monitor->pids[worker] = WORKER_GONE;
    record_reporter_on_worker_exited(monitor->records, worker, status);
    if (monitor->only_waits)
        check_for_deadlock(monitor);
    if (monitor->report_pending)
        send_progress(monitor, 0);
}

static void handle_steps(void *state, const struct api_call *call)
{
    struct stall_monitor *monitor = state;

    monitor->step_reporter_count += !monitor->step_reporters[call->worker];
    monitor->step_reporters[call->worker] = call->caller;
    step_counts_add(monitor->counts, call->worker, call->number,
                    suspend_clock_read(&monitor->clock));
    if (call->length > 0) {
        char *window = xstrndup(call->body, call->length);

        step_counts_add_window(monitor->counts, call->worker, window);
        free(window);
    }
    note_progress(monitor);
}

/*
 * If the probe counts this worker's steps, the call only shows that it lives.
 */
static void handle_progress(void *state, const struct api_call *call)
{
    struct stall_monitor *monitor = state;

    if (!monitor->step_reporters[call->worker]) {
        monitor->has_manual_progress = true;
        step_counts_add(monitor->counts, call->worker, 1,
                        suspend_clock_read(&monitor->clock));
    }
    note_progress(monitor);
}

static void handle_probe_off(void *state, const struct api_call *call)
{
    static bool warned;
    const struct stall_monitor *monitor = state;
    const struct plan *plan = monitor->plan;
    bool relied_on =
        plan_given(plan, OPT_HANG_TIMEOUT) || plan_given(plan, OPT_STRAGGLERS);

    if (!warned &&
        plan_prints_for_run(plan, monitor->context->run->placement.index))
        (relied_on ? log_warning
                   : log_info)("%.*s; hangs and stragglers may go unnoticed",
                               (int)call->length, call->body);
    warned = true;
}

static void handle_stack_offer(void *state, const struct api_call *call)
{
    probe_connections_add(&((struct stall_monitor *)state)->connections, call);
}

static void handle_record_request(void *state, const struct api_call *call)
{
    record_reporter_add(((struct stall_monitor *)state)->records, call);
}

/* This only takes note of the call, which debug_service answers. */
static void handle_breakpoint(void *state, const struct api_call *call)
{
    struct stall_monitor *monitor = state;

    monitor->breakpoints =
        xreallocarray(monitor->breakpoints, monitor->breakpoint_count + 1,
                      sizeof(struct api_client *));
    monitor->breakpoints[monitor->breakpoint_count++] = call->caller;
}

static void on_stop(void *state)
{
    record_reporter_on_stop(((struct stall_monitor *)state)->records);
}

static bool delays_close(void *state)
{
    return record_reporter_delays_close(
        ((struct stall_monitor *)state)->records);
}

static void on_hang_up(void *state, struct api_client *caller)
{
    struct stall_monitor *monitor = state;

    for (size_t i = monitor->breakpoint_count; i-- > 0;) {
        if (monitor->breakpoints[i] != caller)
            continue;
        monitor->breakpoints[i] =
            monitor->breakpoints[--monitor->breakpoint_count];
        monitor->moved_ms = suspend_clock_read(&monitor->clock);
        note_progress(monitor);
    }
    for (int i = 0;
         i < monitor->plan->workers && monitor->step_reporter_count > 0; i++) {
        if (monitor->step_reporters[i] != caller)
            continue;
        monitor->step_reporters[i] = NULL;
        monitor->step_reporter_count--;
        monitor->report_pending = true;
        run_due_work(monitor);
    }
}

static void on_message(void *state, const struct message *message)
{
    struct stall_monitor *monitor = state;

    if (message->type == MESSAGE_RECORD_QUESTION)
        record_reporter_answer(monitor->records, &message->record_question);
    else if (message->stall.kind == STALL_WANTS_STACKS &&
             message->stall.attempt == monitor->context->run->attempt)
        stack_collector_begin(monitor->collector, &message->stall);
}

static void on_disconnect(void *state)
{
    record_reporter_on_disconnect(((struct stall_monitor *)state)->records);
}

static void on_reconnect(void *state)
{
    struct stall_monitor *monitor = state;

    record_reporter_on_reconnect(monitor->records);
    if (expects_progress(monitor) || monitor->only_waits)
        send_progress(monitor, 0);
}

static int check(const struct plan *plan, struct error *error)
{
    if (plan_number(plan, OPT_STRAGGLERS) == STRAGGLERS_REPLACE &&
        !plan_is_site_default(plan, OPT_STRAGGLERS) &&
        plan_number(plan, OPT_SPARES) == 0 &&
        plan->min_nodes == plan->max_nodes && plan->action == ACTION_LAUNCH)
        log_warning("--stragglers replace has no node to use, and will only "
                    "report; give --spares");
    return 0;
}

static const struct call_route calls[] = {
    {CALL_PROGRESS, handle_progress},
    {CALL_STEPS, handle_steps},
    {CALL_OFFER_STACKS, handle_stack_offer},
    {CALL_PROBE_OFF, handle_probe_off},
    {CALL_COLLECTIVE_RECORD, handle_record_request},
    {CALL_BREAKPOINT, handle_breakpoint},
    {0},
};

const struct service stalls_service = {
    .messages =
        MESSAGE_BIT(MESSAGE_STALL) | MESSAGE_BIT(MESSAGE_RECORD_QUESTION),
    .calls = calls,
    .check = check,
    .create = create,
    .destroy = destroy,
    .amend_worker = amend_worker,
    .on_worker_started = on_worker_started,
    .on_worker_exited = on_worker_exited,
    .on_stop = on_stop,
    .delays_close = delays_close,
    .on_hang_up = on_hang_up,
    .on_message = on_message,
    .on_disconnect = on_disconnect,
    .on_reconnect = on_reconnect,
};
