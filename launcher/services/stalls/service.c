/* The launcher's half: hears of its workers' progress, and passes it on. */
#include <event2/event.h>
#include <stdlib.h>

#include "launcher/services/service.h"
#include "launcher/services/stalls/stack_collector.h"
#include "launcher/services/stalls/step_counts.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/suspend_clock.h"
#include "src/util/xalloc.h"
#include "src/wire/stall_timing.h"

/* Read by _rankrun_probe/__init__.py: none, cpu or all. */
#define TIMING_VARIABLE "RANKRUN_PROBE_TIMING"
#define LOOKS_PER_LIMIT 8
#define LOOK_INTERVAL_MIN_MS 50
#define LOOK_INTERVAL_MAX_MS 5000

struct watch {
    const struct service_context *context;
    const struct plan *plan;
    struct suspend_clock clock; /* so that a suspended job has not hung */
    struct tally *tally;
    struct informants informants;
    struct roll_call *roll_call;
    pid_t *pids;
    struct caller **probes; /* that report each worker's steps, or NULL */
    int probe_count;
    bool told_by_hand; /* through rankctl progress or the library */
    bool has_news;
    int64_t progress_ms, reported_ms, looked_ms;
};

/* A wrapper script may go on to something else once its Python has ended. */
static bool expects_progress(const struct watch *watch)
{
    return watch->told_by_hand || watch->probe_count > 0;
}

static void report(struct watch *watch, int round)
{
    const struct plan *plan = watch->plan;

    watch->reported_ms = suspend_clock_read(&watch->clock);
    watch->has_news = false;

    struct progress_report progress = {
        .attempt = watch->context->run->attempt,
        .round = round,
        .expected =
            expects_progress(watch) && !plan_has_independent_workers(plan),
        .quiet_ms = watch->reported_ms - watch->progress_ms,
        .step_us = tally_step_us(watch->tally),
        .steps = tally_steps(watch->tally),
        .windows = tally_take_windows(watch->tally),
        .warn_ms = plan_number(plan, OPT_HANG_WARN),
        .timeout_ms = plan_number(plan, OPT_HANG_TIMEOUT),
        .replaces = plan_number(plan, OPT_STRAGGLERS) == STRAGGLERS_REPLACE,
        .checkpoint_ms = plan->checkpoint.notice_ms,
    };
    service_send(watch->context, &(struct message){.type = MESSAGE_PROGRESS,
                                                   .progress = progress});
}

static int64_t look_deadline_ms(const struct watch *watch)
{
    int64_t warn_ms = plan_number(watch->plan, OPT_HANG_WARN);
    int64_t timeout_ms = plan_number(watch->plan, OPT_HANG_TIMEOUT);
    int64_t limit_ms =
        MIN(warn_ms ? warn_ms : NEVER, timeout_ms ? timeout_ms : NEVER);

    if (limit_ms == NEVER)
        return NEVER;
    return MAX(watch->progress_ms, watch->looked_ms) +
           MAX(MIN(limit_ms / LOOKS_PER_LIMIT, LOOK_INTERVAL_MAX_MS),
               LOOK_INTERVAL_MIN_MS);
}

/* The clock notices a suspension only by a late timer, so one is always set. */
static void settle(struct watch *watch)
{
    int64_t now_ms = suspend_clock_read(&watch->clock);
    int64_t report_deadline_ms =
        watch->reported_ms +
        report_interval_ms(watch->context->run->placement.members);

    if (watch->has_news && now_ms >= report_deadline_ms)
        report(watch, 0);
    if (now_ms >= look_deadline_ms(watch)) {
        watch->looked_ms = now_ms;
        if (informants_ask_if_busy(&watch->informants)) {
            watch->progress_ms = now_ms;
            watch->has_news = true;
        }
    }

    int64_t deadline_ms = look_deadline_ms(watch);
    suspend_clock_wake_at(&watch->clock,
                          watch->has_news ? MIN(deadline_ms, report_deadline_ms)
                                          : deadline_ms);
}

static void due_cb(evutil_socket_t fd, short events, void *watch)
{
    settle(watch);
}

static void note_progress(void *arg)
{
    struct watch *watch = arg;

    watch->progress_ms = suspend_clock_read(&watch->clock);
    watch->has_news = true;
    settle(watch);
}

static void roll_call_done_cb(int round, void *watch)
{
    report(watch, round);
}

static void *create(const struct service_context *context)
{
    struct watch *watch = xcalloc(1, sizeof(*watch));
    int workers = context->node->plan->workers;

    watch->context = context;
    watch->plan = context->node->plan;
    suspend_clock_init(&watch->clock, context->base, due_cb, watch);
    watch->progress_ms = suspend_clock_read(&watch->clock);
    watch->tally = tally_create(workers);
    watch->pids = xcalloc(workers + 1, sizeof(pid_t));
    watch->probes = xcalloc(workers + 1, sizeof(struct caller *));
    watch->informants = (struct informants){
        .base = context->base, .busy = note_progress, .arg = watch};
    watch->roll_call = roll_call_create(context, &watch->informants,
                                        watch->pids, roll_call_done_cb, watch);
    suspend_clock_wake_at(&watch->clock, look_deadline_ms(watch));
    return watch;
}

static void destroy(void *state)
{
    struct watch *watch = state;

    roll_call_destroy(watch->roll_call);
    informants_clear(&watch->informants);
    tally_destroy(watch->tally);
    suspend_clock_clear(&watch->clock);
    free(watch->probes);
    free(watch->pids);
    free(watch);
}

/* On a GPU, timing has to be asked for: see docs/stalls.md. */
static void amend_worker(void *state, int worker, struct spawn *spawn)
{
    const struct plan *plan = ((struct watch *)state)->plan;

    if (plan_on(plan, OPT_NO_PROBE) || plan_has_independent_workers(plan))
        return;
    env_set(&spawn->env, TIMING_VARIABLE, "%s",
            plan_number(plan, OPT_STRAGGLERS) == STRAGGLERS_OFF ? "none"
            : plan_given(plan, OPT_STRAGGLERS)                  ? "all"
                                                                : "cpu");
}

static void worker_started(void *state, int worker, pid_t pid)
{
    ((struct watch *)state)->pids[worker] = pid;
}

/* The last windows must be judged before the run is over. */
static void worker_exited(void *state, int worker, int status)
{
    struct watch *watch = state;

    watch->pids[worker] = WORKER_GONE;
    if (watch->has_news)
        report(watch, 0);
}

static void take_steps(void *state, const struct call *call)
{
    struct watch *watch = state;

    watch->probe_count += !watch->probes[call->worker];
    watch->probes[call->worker] = call->caller;
    tally_add_steps(watch->tally, call->worker, call->number,
                    suspend_clock_read(&watch->clock));
    if (call->length > 0) {
        char *window = xstrndup(call->body, call->length);

        tally_add_window(watch->tally, call->worker, window);
        free(window);
    }
    note_progress(watch);
}

/* With the probe counting steps too, this one only shows life. */
static void take_progress(void *state, const struct call *call)
{
    struct watch *watch = state;

    if (!watch->probes[call->worker]) {
        watch->told_by_hand = true;
        tally_add_steps(watch->tally, call->worker, 1,
                        suspend_clock_read(&watch->clock));
    }
    note_progress(watch);
}

static void take_complaint(void *state, const struct call *call)
{
    static bool said;
    const struct watch *watch = state;
    const struct plan *plan = watch->plan;
    bool relied_on =
        plan_given(plan, OPT_HANG_TIMEOUT) || plan_given(plan, OPT_STRAGGLERS);

    if (!said &&
        plan_speaks_for_run(plan, watch->context->run->placement.index))
        (relied_on ? log_warning
                   : log_info)("%.*s; hangs and stragglers may go unnoticed",
                               (int)call->length, call->body);
    said = true;
}

static void take_stack_offer(void *state, const struct call *call)
{
    informants_add(&((struct watch *)state)->informants, call);
}

static void hung_up(void *state, struct caller *caller)
{
    struct watch *watch = state;

    for (int i = 0; i < watch->plan->workers && watch->probe_count > 0; i++) {
        if (watch->probes[i] != caller)
            continue;
        watch->probes[i] = NULL;
        watch->probe_count--;
        watch->has_news = true;
        settle(watch);
    }
}

static void receive(void *state, const struct message *message)
{
    struct watch *watch = state;

    if (message->stall.kind == STALL_WANTS_STACKS &&
        message->stall.attempt == watch->context->run->attempt)
        roll_call_begin(watch->roll_call, message->stall.round,
                        message->stall.may_signal);
}

static void reconnected(void *watch)
{
    if (expects_progress(watch))
        report(watch, 0);
}

static int check(const struct plan *plan, struct error *error)
{
    if (plan_number(plan, OPT_STRAGGLERS) == STRAGGLERS_REPLACE &&
        plan_number(plan, OPT_SPARES) == 0 &&
        plan->min_nodes == plan->max_nodes && plan->action == ACTION_LAUNCH)
        log_warning("--stragglers replace has no node to use, and will only "
                    "report; give --spares");
    return 0;
}

static const struct call_route calls[] = {
    {CALL_PROGRESS, take_progress},
    {CALL_STEPS, take_steps},
    {CALL_OFFER_STACKS, take_stack_offer},
    {CALL_PROBE_OFF, take_complaint},
    {0},
};

const struct service stalls_service = {
    .messages = MESSAGE_BIT(MESSAGE_STALL),
    .calls = calls,
    .check = check,
    .create = create,
    .destroy = destroy,
    .amend_worker = amend_worker,
    .worker_started = worker_started,
    .worker_exited = worker_exited,
    .hung_up = hung_up,
    .receive = receive,
    .reconnected = reconnected,
};
