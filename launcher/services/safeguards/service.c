/*
 * Looks for two mistakes that let a job run on in silence: ranks that train
 * without ever joining each other, and a checkpoint signal that no worker
 * handles. It also passes on the probe's warnings. The coordinator decides what
 * is printed: see src/coordinator/services/safeguards.c.
 */
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/services/service.h"
#include "src/util/clock.h"
#include "src/util/proc.h"
#include "src/util/xalloc.h"

/* A script may take a few steps before it joins a group or sets a handler. */
#define CHECK_DELAY_MS 10000
#define HANDLER_SEARCH_INTERVAL_MS 100
#define WARNING_MAX_BYTES 1000

struct watched_worker {
    pid_t pid; /* 0 unless it runs */
    bool has_stepped;
};

struct safeguards {
    const struct service_context *context;
    const struct plan *plan;
    struct watched_worker *workers;
    int stepping_workers;
    bool has_progress;
    /* CHECK_DELAY_MS has passed, or a worker has finished. */
    bool has_had_time_to_join;
    bool has_sent_checkpoint_signal;
    bool has_seen_handler;
    int64_t next_handler_search_ms;
    struct event *timer;
    struct safeguard_report report;
};

static void send_report(struct safeguards *safeguards, const char *warning)
{
    struct message message = {MESSAGE_SAFEGUARDS,
                              .safeguards = safeguards->report};

    message.safeguards.warning = warning;
    service_send(safeguards->context, &message);
}

/* Under --pmi the ranks may exchange their gradients through MPI. */
static void report_lone_ranks(struct safeguards *safeguards)
{
    struct safeguard_report *report = &safeguards->report;

    if (!safeguards->has_had_time_to_join || report->has_group ||
        plan_on(safeguards->plan, OPT_PMI) ||
        report->lone_ranks == safeguards->stepping_workers)
        return;
    report->lone_ranks = safeguards->stepping_workers;
    send_report(safeguards, NULL);
}

/*
 * A short training may be over by the time of the check. Its framework, or
 * Python as it exits, has then removed the handler. So we also look for one at
 * the steps before the check.
 */
static void search_for_handler(struct safeguards *safeguards)
{
    int signal = safeguards->plan->checkpoint.signal;

    if (!signal || safeguards->has_seen_handler ||
        !evtimer_pending(safeguards->timer, NULL) ||
        clock_now_ms() < safeguards->next_handler_search_ms)
        return;
    safeguards->next_handler_search_ms =
        clock_now_ms() + HANDLER_SEARCH_INTERVAL_MS;
    for (int i = 0; i < safeguards->plan->workers; i++) {
        pid_t pid = safeguards->workers[i].pid;
        struct proc process;

        if (pid > 0 && proc_read(pid, &process) &&
            proc_has_handler(&process, signal))
            safeguards->has_seen_handler = true;
    }
}

/* A signal that is blocked may be read with sigwait or a signalfd. */
static bool may_handle(pid_t pid, int signal)
{
    struct proc process;

    return pid <= 0 || !proc_read(pid, &process) ||
           !proc_takes_default_action(&process, signal);
}

static void check_cb(evutil_socket_t fd, short events, void *arg)
{
    struct safeguards *safeguards = arg;
    int signal = safeguards->plan->checkpoint.signal;

    safeguards->has_had_time_to_join = true;
    report_lone_ranks(safeguards);
    /*
     * A script may remove its handler once it has saved. A site's signal is not
     * sent to workers that it would kill.
     */
    if (!signal || safeguards->has_seen_handler ||
        safeguards->has_sent_checkpoint_signal ||
        plan_is_site_default(safeguards->plan, OPT_CHECKPOINT_SIGNAL))
        return;
    for (int i = 0; i < safeguards->plan->workers; i++)
        if (may_handle(safeguards->workers[i].pid, signal))
            return;
    safeguards->report.unhandled_signal = signal;
    send_report(safeguards, NULL);
}

/* This only takes note of the call, which stalls_service serves. */
static void note_progress(void *state, const struct api_call *call)
{
    struct safeguards *safeguards = state;
    struct watched_worker *worker = &safeguards->workers[call->worker];

    if (!safeguards->has_progress)
        timer_start(safeguards->timer, CHECK_DELAY_MS);
    safeguards->has_progress = true;
    search_for_handler(safeguards);
    if (call->kind == CALL_STEPS && !worker->has_stepped) {
        worker->has_stepped = true;
        safeguards->stepping_workers++;
        report_lone_ranks(safeguards);
    }
}

static void handle_joined_group(void *state, const struct api_call *call)
{
    struct safeguards *safeguards = state;

    if (safeguards->report.has_group)
        return;
    safeguards->report.has_group = true;
    send_report(safeguards, NULL);
}

static void handle_warning(void *state, const struct api_call *call)
{
    char *text = xstrndup(call->body, MIN(call->length, WARNING_MAX_BYTES));

    send_report(state, text);
    free(text);
}

static void on_checkpoint_signal(void *state)
{
    ((struct safeguards *)state)->has_sent_checkpoint_signal = true;
}

/* The probe must not end a job for a signal that leads to no requeue. */
static void handle_checkpoint_question(void *state, const struct api_call *call)
{
    const char *answer =
        ((struct safeguards *)state)->has_sent_checkpoint_signal ? "yes" : "no";

    api_client_answer(call->caller, 0, answer, strlen(answer));
}

static void on_worker_started(void *state, int worker, pid_t pid)
{
    ((struct safeguards *)state)->workers[worker].pid = pid;
}

static void on_worker_exited(void *state, int worker, int status)
{
    struct safeguards *safeguards = state;

    safeguards->workers[worker].pid = 0;
    safeguards->has_had_time_to_join |=
        status == 0 && safeguards->workers[worker].has_stepped;
    report_lone_ranks(safeguards);
}

static void on_reconnect(void *state)
{
    struct safeguards *safeguards = state;

    if (safeguards->has_progress || safeguards->report.has_group)
        send_report(safeguards, NULL);
}

/*
 * Neither check applies to the workers of --shards, which need no process group
 * and get no checkpoint signal.
 */
static void *create(const struct service_context *context)
{
    const struct plan *plan = context->node->plan;

    if (plan_has_independent_workers(plan))
        return NULL;

    struct safeguards *safeguards = xcalloc(1, sizeof(*safeguards));
    safeguards->context = context;
    safeguards->plan = plan;
    safeguards->workers =
        xcalloc(plan->workers + 1, sizeof(*safeguards->workers));
    safeguards->timer =
        xcheck(evtimer_new(context->base, check_cb, safeguards));
    safeguards->report.attempt = context->run->attempt;
    return safeguards;
}

static void destroy(void *state)
{
    struct safeguards *safeguards = state;

    event_free(safeguards->timer);
    free(safeguards->workers);
    free(safeguards);
}

static const struct call_route calls[] = {
    {CALL_PROGRESS, note_progress},
    {CALL_STEPS, note_progress},
    {CALL_JOINED_GROUP, handle_joined_group},
    {CALL_WARNING, handle_warning},
    {CALL_CHECKPOINT_IS_DUE, handle_checkpoint_question},
    {0},
};

const struct service safeguards_service = {
    .calls = calls,
    .create = create,
    .destroy = destroy,
    .on_worker_started = on_worker_started,
    .on_worker_exited = on_worker_exited,
    .on_checkpoint_signal = on_checkpoint_signal,
    .on_reconnect = on_reconnect,
};
