#include "launcher/slurm/time_limit.h"

#include <event2/event.h>
#include <stdlib.h>

#include "launcher/slurm/job_control.h"
#include "src/util/background.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

/* With this rate, a shortened limit is seen within a tenth of the notice. */
#define POLLS_PER_NOTICE 10
#define POLL_INTERVAL_MIN_MS 2000
#define POLL_INTERVAL_MAX_MS 60000
/* Slurm counts in whole seconds. */
#define PRECISION_MS 1000

struct time_limit {
    struct event_base *base;
    const struct plan *plan;
    struct time_limit_handlers handlers;
    struct checkpoint_signal checkpoint;
    struct event *timer;
    int64_t deadline_ms; /* NEVER until Slurm has answered */
    bool watching;
    bool querying;
    bool warned;
    bool signalled;
    bool cancelled;
};

/*
 * One query to Slurm. Its thread may outlive the launcher's loop, and so writes
 * only to this struct.
 */
struct job_status_query {
    struct time_limit *limit;
    bool succeeded;
    struct job_status status;
};

static bool should_poll(const struct time_limit *limit)
{
    return limit->watching && !limit->signalled && !limit->cancelled;
}

static void warn_once(struct time_limit *limit)
{
    if (!limit->warned)
        log_warning("--checkpoint-signal may come late for job %s: Slurm does "
                    "not tell its time limit; trying again",
                    limit->plan->slurm.id);
    limit->warned = true;
}

void time_limit_signal_workers(struct time_limit *limit)
{
    if (!limit->checkpoint.signal || limit->signalled || limit->cancelled)
        return;
    if (!limit->handlers.may_signal(limit->checkpoint.signal,
                                    limit->handlers.arg)) {
        if (limit->watching)
            log_info("job %s nears its time limit, but the workers have no "
                     "handler for %s, so it is not sent",
                     limit->plan->slurm.id,
                     signal_label(limit->checkpoint.signal).text);
        time_limit_cancel(limit);
        return;
    }
    limit->signalled = true;
    if (limit->watching)
        log_info("job %s nears its time limit: sending %s to the workers%s",
                 limit->plan->slurm.id,
                 signal_label(limit->checkpoint.signal).text, log_time().text);
    limit->handlers.signal_workers(limit->checkpoint.signal,
                                   limit->handlers.arg);
}

/* However many launchers watch, slurmctld sees the same rate. */
static int64_t poll_interval_ms(const struct time_limit *limit)
{
    int64_t interval_ms =
        MIN(MAX(limit->checkpoint.notice_ms / POLLS_PER_NOTICE,
                POLL_INTERVAL_MIN_MS),
            POLL_INTERVAL_MAX_MS);

    return limit->plan->spans_step ? interval_ms
                                   : interval_ms * limit->plan->slurm.tasks;
}

/* A signal to workers that have only just started would kill them. */
static void shorten_notice(struct time_limit *limit, int64_t left_ms)
{
    limit->checkpoint.notice_ms = left_ms / 2;
    if (plan_is_site_default(limit->plan, OPT_CHECKPOINT_SIGNAL))
        return;
    log_warning("job %s has only %s left, too little for --checkpoint-signal "
                "%s; the signal comes after half of that",
                limit->plan->slurm.id, duration_label(left_ms).text,
                plan_text(limit->plan, OPT_CHECKPOINT_SIGNAL));
}

static void poll_job(void *arg)
{
    struct job_status_query *query = arg;

    query->succeeded = job_get_status(&query->status);
}

static void poll_done_cb(void *arg)
{
    struct job_status_query query = *(struct job_status_query *)arg;
    struct time_limit *limit = query.limit;
    int64_t now_ms = clock_now_ms(), next_ms = now_ms + poll_interval_ms(limit);

    free(arg);
    limit->querying = false;
    if (!should_poll(limit))
        return;
    if (!query.succeeded) {
        warn_once(limit);
    } else if (query.status.stage != JOB_IS_RUNNING &&
               query.status.stage != JOB_IS_IN_GRACE) {
        /* The end time of a job that is not running means nothing yet. */
        timer_start_at(limit->timer, next_ms);
        return;
    } else {
        if (limit->deadline_ms == NEVER &&
            query.status.left_ms <= limit->checkpoint.notice_ms)
            shorten_notice(limit, query.status.left_ms);
        limit->deadline_ms =
            now_ms + query.status.left_ms - limit->checkpoint.notice_ms;
    }
    if (limit->deadline_ms >= now_ms + PRECISION_MS)
        timer_start_at(limit->timer, MIN(next_ms, limit->deadline_ms));
    else if (limit->plan->spans_step)
        /* Our own workers wait for the coordinator too, so none is ahead. */
        limit->handlers.notify_all_launchers(limit->handlers.arg);
    else
        time_limit_signal_workers(limit);
}

/*
 * Asks Slurm even when the signal seems due, since a suspension or an admin may
 * have moved the limit.
 */
static void poll_cb(evutil_socket_t fd, short events, void *arg)
{
    struct time_limit *limit = arg;

    if (!should_poll(limit) || limit->querying)
        return;

    struct job_status_query *query = xcalloc(1, sizeof(*query));
    query->limit = limit;
    limit->querying = true;
    background_run(limit->base, poll_job, poll_done_cb, query);
}

struct time_limit *time_limit_create(struct event_base *base,
                                     const struct plan *plan,
                                     struct time_limit_handlers handlers)
{
    struct time_limit *limit = xcalloc(1, sizeof(*limit));

    *limit = (struct time_limit){.base = base,
                                 .plan = plan,
                                 .handlers = handlers,
                                 .checkpoint = plan->checkpoint,
                                 .deadline_ms = NEVER};
    limit->timer = xcheck(evtimer_new(base, poll_cb, limit));
    return limit;
}

void time_limit_destroy(struct time_limit *limit)
{
    event_free(limit->timer);
    free(limit);
}

void time_limit_watch(struct time_limit *limit,
                      const struct placement *placement)
{
    bool was_watching = limit->watching;

    /* A run that is not exactly one step may span jobs with other limits. */
    limit->watching = limit->checkpoint.signal &&
                      (!limit->plan->spans_step || placement->index == 0);
    if (limit->watching && !was_watching)
        timer_start(limit->timer, 0);
}

void time_limit_cancel(struct time_limit *limit)
{
    limit->cancelled = true;
}

bool time_limit_has_signalled(const struct time_limit *limit)
{
    return limit->signalled;
}
