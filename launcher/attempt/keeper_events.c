/*
 * Turns the keeper's events into calls of the services and reports of failure.
 * A failed exit is analyzed on a thread, since that reads files. The attempt
 * does not count as exited while pending_analyses is above 0.
 */
#include "launcher/attempt/state.h"

#include <stdlib.h>

#include "launcher/attempt/exit_analysis.h"
#include "launcher/reports/torchelastic_events.h"
#include "src/util/background.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

struct pending_analysis {
    struct attempt *attempt;
    struct exit_analysis analysis;
};

static void log_event(const struct attempt *attempt, const char *state,
                      const struct keeper_event *event, const char *error)
{
    torchelastic_event_write(
        attempt->node,
        (struct torchelastic_event){state, &attempt->initial_state.run_state,
                                    event->worker, event->pid, error});
}

void attempt_report_failure(struct attempt *attempt,
                            const struct cause *failure)
{
    struct cause aged = *failure;

    services_report_failures(attempt->services);
    aged.age_ms = clock_now_ms() - failure->at_ms;
    attempt->handlers.failed(&aged, attempt->handlers.arg);
}

void attempt_fail_node(struct attempt *attempt, const char *reason)
{
    const char *node = attempt->node->name;
    char *message = xasprintf("%s cannot go on: %s", node, reason);
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, node, message, clock_now_ms());

    cause.node_is_unfit = true;
    attempt_report_failure(attempt, &cause);
    free(message);
}

static void analysis_job(void *arg)
{
    exit_analyze(&((struct pending_analysis *)arg)->analysis);
}

static void analysis_done_cb(void *arg)
{
    struct pending_analysis *pending = arg;
    struct attempt *attempt = pending->attempt;
    struct cause *cause = &pending->analysis.cause;

    if (attempt->abandoned)
        return;
    attempt->pending_analyses--;
    /* A worker that had failed before the stop was not stopped by us. */
    attempt->stopped_workers -=
        pending->analysis.exit.after_stop && cause->blame == BLAME_ROOT_CAUSE;
    log_event(attempt,
              cause->blame == BLAME_STOPPED_BY_US ? "TERMINATED" : "FAILED",
              &pending->analysis.exit, cause->message);
    error_records_add(attempt->error_records,
                      attempt->initial_state.run_state.attempt, cause->rank,
                      pending->analysis.error_record);
    attempt_report_failure(attempt, cause);
    cause_clear(cause);
    free(pending);
    timer_start(attempt->advance_timer, 0);
}

static void handle_exit(struct attempt *attempt,
                        const struct keeper_event *event)
{
    attempt->alive--;
    attempt->pids[event->worker] = 0;
    services_worker_exited(attempt->services, event->worker,
                           event->wait_status);
    attempt->stopped_workers += event->after_stop;
    if (event->wait_status == 0) {
        log_event(attempt, "SUCCEEDED", event, NULL);
        return;
    }

    struct pending_analysis *pending = xcalloc(1, sizeof(*pending));
    pending->attempt = attempt;
    pending->analysis = (struct exit_analysis){
        .node = attempt->node,
        .workspace = &attempt->workspace,
        .placement = &attempt->initial_state.run_state.placement,
        .exit = *event,
        .start_error = attempt->start_errors[event->worker],
        .stop_ms = attempt->stop_ms,
    };
    attempt->pending_analyses++;
    background_run(attempt->base, analysis_job, analysis_done_cb, pending);
}

static void handle_stuck(struct attempt *attempt,
                         const struct keeper_event *event)
{
    char *who =
        event->worker < 0
            ? xstrdup("a worker's child")
            : xasprintf("rank %d",
                        attempt->initial_state.run_state.placement.first_rank +
                            event->worker);

    attempt->stuck = true;
    log_error("%s (pid %d, %.15s) on %s cannot be killed and is left behind; "
              "a driver or a file system may be stuck",
              who, event->pid, event->name, attempt->node->name);
    free(who);
}

void attempt_handle_keeper_event(const struct keeper_event *event, void *arg)
{
    struct attempt *attempt = arg;

    timer_start(attempt->advance_timer, 0);
    switch (event->kind) {
    case KEEPER_STARTED:
        log_debug("rank %d has pid %d",
                  attempt->initial_state.run_state.placement.first_rank +
                      event->worker,
                  event->pid);
        attempt->pids[event->worker] = event->pid;
        log_event(attempt, "START", event, NULL);
        services_worker_started(attempt->services, event->worker, event->pid);
        break;
    case KEEPER_CANNOT_START:
        attempt->start_errors[event->worker] = event->start_error;
        break;
    case KEEPER_EXITED:
        handle_exit(attempt, event);
        break;
    case KEEPER_STUCK:
        handle_stuck(attempt, event);
        break;
    default:
        break;
    }
}
