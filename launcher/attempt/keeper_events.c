#include "launcher/attempt/state.h"

#include <stdlib.h>

#include "launcher/attempt/exit_analysis.h"
#include "launcher/reports/torchelastic_events.h"
#include "src/util/background.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

struct pending_inquest {
    struct attempt *attempt;
    struct inquest inquest;
};

static void log_event(const struct attempt *attempt, const char *state,
                      const struct keeper_news *news, const char *error)
{
    event_log_write(attempt->setup,
                    (struct logged_event){state, &attempt->ordered.order,
                                          news->worker, news->pid, error});
}

void attempt_tell_failure(struct attempt *attempt, const struct cause *failure)
{
    struct cause aged = *failure;

    aged.at_ms -= clock_now_ms();
    attempt->handlers.failed(&aged, attempt->handlers.arg);
}

void attempt_fail_here(struct attempt *attempt, const char *reason)
{
    const char *node = attempt->setup->node;
    char *message = xasprintf("%s cannot go on: %s", node, reason);
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, node, message, clock_now_ms());

    attempt_tell_failure(attempt, &cause);
    free(message);
}

static void inquest_job(void *arg)
{
    inquest_hold(&((struct pending_inquest *)arg)->inquest);
}

static void inquest_done_cb(void *arg)
{
    struct pending_inquest *pending = arg;
    struct attempt *attempt = pending->attempt;
    struct cause *cause = &pending->inquest.cause;

    if (attempt->abandoned)
        return;
    attempt->inquests--;
    attempt->stopped_workers -=
        pending->inquest.exit.after_stop && cause->blame == BLAME_PRIMARY;
    log_event(attempt, cause->blame == BLAME_INDUCED ? "TERMINATED" : "FAILED",
              &pending->inquest.exit, cause->message);
    error_records_add(attempt->error_records, attempt->ordered.order.attempt,
                      cause->rank, pending->inquest.error_record);
    attempt_tell_failure(attempt, cause);
    cause_clear(cause);
    free(pending);
    timer_start(attempt->step, 0);
}

static void take_exit(struct attempt *attempt, const struct keeper_news *news)
{
    attempt->alive--;
    services_worker_exited(attempt->services, news->worker, news->value);
    attempt->stopped_workers += news->after_stop;
    if (news->value == 0) {
        log_event(attempt, "SUCCEEDED", news, NULL);
        return;
    }

    struct pending_inquest *pending = xcalloc(1, sizeof(*pending));
    pending->attempt = attempt;
    pending->inquest = (struct inquest){
        .setup = attempt->setup,
        .workspace = &attempt->workspace,
        .placement = &attempt->ordered.order.placement,
        .exit = *news,
        .start_error = attempt->start_errors[news->worker],
        .stop_ms = attempt->stop_ms,
    };
    attempt->inquests++;
    background_run(attempt->base, inquest_job, inquest_done_cb, pending);
}

static void take_stuck(struct attempt *attempt, const struct keeper_news *news)
{
    char *who =
        news->worker < 0
            ? xstrdup("a worker's child")
            : xasprintf("rank %d", attempt->ordered.order.placement.first_rank +
                                       news->worker);

    attempt->stuck = true;
    log_error("%s (pid %d, %.15s) on %s cannot be killed and is left behind; "
              "a driver or a file system may be stuck",
              who, news->pid, news->name, attempt->setup->node);
    free(who);
}

void attempt_take_news(const struct keeper_news *news, void *arg)
{
    struct attempt *attempt = arg;

    timer_start(attempt->step, 0);
    switch (news->kind) {
    case KEEPER_STARTED:
        log_debug("rank %d has pid %d",
                  attempt->ordered.order.placement.first_rank + news->worker,
                  news->pid);
        log_event(attempt, "START", news, NULL);
        services_worker_started(attempt->services, news->worker, news->pid);
        break;
    case KEEPER_CANNOT_START:
        attempt->start_errors[news->worker] = news->value;
        break;
    case KEEPER_EXITED:
        take_exit(attempt, news);
        break;
    case KEEPER_STUCK:
        take_stuck(attempt, news);
        break;
    default:
        break;
    }
}
