/*
 * Moves an attempt through its stages. Every change of stage goes through
 * enter_stage, which --verbose logs. Callbacks record what has happened and
 * start advance_timer, and advance_cb then works out the next step.
 */
#include "launcher/attempt/attempt.h"

#include <assert.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/attempt/state.h"
#include "launcher/attempt/worker_spawn.h"
#include "launcher/common/file_limit.h"
#include "launcher/containers/apptainer.h"
#include "src/util/background.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/proc.h"
#include "src/util/xalloc.h"

#define OUTPUT_WAIT_MIN_MS 1000

static const char *const stage_names[STAGE_COUNT] = {
    [STAGE_NEW] = "new",         [STAGE_OPENING] = "opening",
    [STAGE_READY] = "ready",     [STAGE_STARTING] = "starting",
    [STAGE_RUNNING] = "running", [STAGE_DRAINING] = "draining",
    [STAGE_CLOSING] = "closing",
};

static const bool legal_moves[STAGE_COUNT][STAGE_COUNT] = {
    /* The event loop has given the attempt its first turn. */
    [STAGE_NEW][STAGE_OPENING] = true,
    /* The thread has made the workspace, or has failed to. */
    [STAGE_OPENING][STAGE_READY] = true,
    /* The launcher has called attempt_allow_start. */
    [STAGE_READY][STAGE_STARTING] = true,
    /* There is no workspace, or a stop has come. */
    [STAGE_READY][STAGE_DRAINING] = true,
    /* The keeper has been forked, by us or by the preloader. */
    [STAGE_STARTING][STAGE_RUNNING] = true,
    /* The fork has failed, or a stop has come while the preloader was busy. */
    [STAGE_STARTING][STAGE_DRAINING] = true,
    /* The keeper has exited after a stop or a release, or has been killed. */
    [STAGE_RUNNING][STAGE_DRAINING] = true,
    /*
     * A stop or a release has come, every exit has been reported, and no
     * service delays the close.
     */
    [STAGE_DRAINING][STAGE_CLOSING] = true,
};

static void enter_stage(struct attempt *attempt, enum attempt_stage stage,
                        const char *reason)
{
    assert(legal_moves[attempt->stage][stage]);
    log_debug("attempt %d on %s goes from %s to %s: %s",
              attempt->initial_state.run_state.attempt, attempt->node->name,
              stage_names[attempt->stage], stage_names[stage], reason);
    attempt->stage = stage;
}

static void arm_output_timer(struct attempt *attempt)
{
    if (attempt->output_deadline_ms != NEVER)
        timer_start_at(attempt->output_timer,
                       MAX(attempt->output_deadline_ms,
                           clock_now_ms() + OUTPUT_WAIT_MIN_MS));
}

static void keeper_gone_cb(bool done, void *arg)
{
    struct attempt *attempt = arg;

    enter_stage(attempt, STAGE_DRAINING,
                done ? "the keeper has exited" : "the keeper was killed");
    arm_output_timer(attempt);
    if (!done && attempt->alive > 0)
        attempt_fail_node(attempt, "the workers' parent process was killed");
    attempt->alive = 0;
    timer_start(attempt->advance_timer, 0);
}

/* Much of the lease may have gone by since it was granted. */
static void send_first_lease(const struct attempt *attempt)
{
    int left_ms = (int)MAX(attempt->lease_deadline_ms - clock_now_ms(), 0);

    log_debug("the keeper's first lease has %d ms left", left_ms);
    keeper_link_send(attempt->keeper, (struct keeper_command){
                                          KEEPER_LEASE, .lease_ms = left_ms});
}

/* After a suspension the lease may be over, and we then wait for a new one. */
static bool may_start_workers(const struct attempt *attempt)
{
    return attempt->may_start && clock_now_ms() < attempt->lease_deadline_ms;
}

static void keeper_started_cb(int reason, void *arg)
{
    struct attempt *attempt = arg;

    services_workers_started(attempt->services);
    timer_start(attempt->advance_timer, 0);
    if (reason) {
        enter_stage(attempt, STAGE_DRAINING, "the keeper could not start");
        error_set(&attempt->open_error, "cannot start a process: %s",
                  strerror(reason));
        attempt_fail_node(attempt, attempt->open_error.text);
        return;
    }
    enter_stage(attempt, STAGE_RUNNING, "the keeper has started");
    attempt->alive = attempt->node->plan->workers;
    if (attempt->lease_deadline_ms != NEVER)
        send_first_lease(attempt);
    if (attempt->paused)
        attempt_command_keeper(attempt,
                               (struct keeper_command){.kind = KEEPER_PAUSE});
    if (attempt->workspace.output)
        output_start(attempt->workspace.output);
}

static void start_workers(struct attempt *attempt)
{
    const struct plan *plan = attempt->node->plan;
    struct spawn *workers = xcalloc(plan->workers + 1, sizeof(*workers));
    struct worker_network network = {attempt->master_addr,
                                     attempt->gloo_interface};
    struct strv values = services_argument_values(attempt->services);

    enter_stage(attempt, STAGE_STARTING, "nothing delays the workers");
    for (int i = 0; i < plan->workers; i++) {
        workers[i] =
            worker_spawn_build(attempt->node, &attempt->initial_state.run_state,
                               i, &attempt->workspace, &network, &values);
        services_amend_worker(attempt->services, i, &workers[i]);
        apptainer_amend_worker(plan, attempt->workspace.probe_folder,
                               &workers[i]);
    }
    strv_clear(&values);
    attempt->keeper = keeper_link_create(
        attempt->base,
        (struct keeper_link_handlers){.started = keeper_started_cb,
                                      .event = attempt_handle_keeper_event,
                                      .gone = keeper_gone_cb,
                                      .arg = attempt});
    keeper_link_start(
        attempt->keeper, attempt->preloader,
        (struct keeper_job){
            workers, plan->workers, plan_number(plan, OPT_SHUTDOWN_TIMEOUT),
            attempt->workspace.temporary_folder, .argv = plan->process->argv});
}

static void skip_workers(struct attempt *attempt)
{
    if (attempt->open_failed) {
        enter_stage(attempt, STAGE_DRAINING, attempt->open_error.text);
        attempt_fail_node(attempt, attempt->open_error.text);
    } else {
        struct cause cause = cause_of_early_stop(
            attempt->node->name, attempt->stop_signal, clock_now_ms());

        enter_stage(attempt, STAGE_DRAINING,
                    "a stop came before the workers had started");
        attempt_report_failure(attempt, &cause);
    }
}

static void close_job(void *arg)
{
    struct attempt *attempt = arg;

    workspace_close(&attempt->workspace);
}

static void closed_cb(void *arg)
{
    struct attempt *attempt = arg;

    if (!attempt->abandoned)
        attempt->handlers.closed(attempt->stopped_workers, !attempt->stuck,
                                 attempt->handlers.arg);
}

/* Gives up on a thread that a stalled console or disk has blocked. */
static void output_timeout_cb(evutil_socket_t fd, short events, void *arg)
{
    struct attempt *attempt = arg;

    if (attempt->stage == STAGE_RUNNING)
        return;
    log_warning("the console or the log folder takes no more, so rankrun does "
                "not wait for the last output, which may come late or be lost");
    if (attempt->stage == STAGE_OPENING || attempt->pending_analyses > 0)
        attempt_fail_node(attempt, "the log folder does not answer");
    attempt->abandoned = true;
    attempt->handlers.closed(attempt->stopped_workers, false,
                             attempt->handlers.arg);
}

void attempt_limit_output_wait(struct attempt *attempt, int64_t timeout_ms)
{
    attempt->output_deadline_ms =
        MIN(attempt->output_deadline_ms, clock_now_ms() + timeout_ms);
    arm_output_timer(attempt);
}

static void open_job(void *arg)
{
    struct attempt *attempt = arg;

    error_file_remove_old(attempt->node->plan);
    attempt->open_failed =
        workspace_open(&attempt->workspace, attempt->node, attempt->log_folder,
                       &attempt->initial_state.run_state,
                       &attempt->open_error) < 0;
}

static void opened_cb(void *arg)
{
    struct attempt *attempt = arg;

    enter_stage(attempt, STAGE_READY,
                attempt->open_failed
                    ? "its folders or streams could not be made"
                    : "its folders and streams are made");
    timer_start(attempt->advance_timer, 0);
}

static void advance_cb(evutil_socket_t fd, short events, void *arg)
{
    struct attempt *attempt = arg;

    if (attempt->abandoned)
        return;
    if (attempt->stage == STAGE_NEW) {
        enter_stage(attempt, STAGE_OPENING, "the coordinator has started it");
        background_run(attempt->base, open_job, opened_cb, attempt);
    }
    if ((attempt->stage == STAGE_READY || attempt->stage == STAGE_STARTING) &&
        (attempt->open_failed || attempt->ending))
        skip_workers(attempt);
    else if (attempt->stage == STAGE_READY && may_start_workers(attempt))
        start_workers(attempt);
    if ((attempt->stage != STAGE_RUNNING && attempt->stage != STAGE_DRAINING) ||
        attempt->alive > 0 || attempt->pending_analyses > 0)
        return;
    if (!attempt->exit_reported) {
        attempt->exit_reported = true;
        services_report_failures(attempt->services);
        attempt->handlers.exited(attempt->handlers.arg);
    }
    if (attempt->stage == STAGE_DRAINING && attempt->ending &&
        !services_delay_close(attempt->services)) {
        enter_stage(attempt, STAGE_CLOSING, "every exit has been reported");
        background_run(attempt->base, close_job, closed_cb, attempt);
    }
}

struct attempt *
attempt_create(struct event_base *base, const struct node_context *node,
               const char *log_folder, const struct run_state *run,
               struct services *services, struct error_records *error_records,
               struct attempt_handlers handlers)
{
    struct attempt *attempt = xcalloc(1, sizeof(*attempt));

    attempt->base = base;
    attempt->node = node;
    attempt->log_folder = log_folder;
    attempt->services = services;
    attempt->error_records = error_records;
    attempt->handlers = handlers;
    attempt->stop_ms = attempt->output_deadline_ms = NEVER;
    attempt->lease_deadline_ms = NEVER;
    attempt->output_timer =
        xcheck(evtimer_new(base, output_timeout_cb, attempt));
    attempt->stop_signal = SIGTERM;
    attempt->start_errors = xcalloc(node->plan->workers + 1, sizeof(int));
    attempt->pids = xcalloc(node->plan->workers + 1, sizeof(pid_t));
    attempt->advance_timer = xcheck(evtimer_new(base, advance_cb, attempt));
    message_copy(
        &attempt->initial_state,
        &(struct message){.type = MESSAGE_RUN_STATE, .run_state = *run});
    file_limit_check(node, &run->placement);
    timer_start(attempt->advance_timer, 0);
    return attempt;
}

void attempt_destroy(struct attempt *attempt)
{
    event_free(attempt->output_timer);
    keeper_link_destroy(attempt->keeper);
    if (attempt->abandoned)
        return;
    event_free(attempt->advance_timer);
    message_clear(&attempt->initial_state);
    free(attempt->start_errors);
    free(attempt->pids);
    free(attempt->master_addr);
    free(attempt->gloo_interface);
    free(attempt);
}

void attempt_use_preloader(struct attempt *attempt, struct preloader *preloader)
{
    attempt->preloader = preloader;
    /*
     * The workspace goes inside the preloader's folder, so that the preloader's
     * keeper removes it if we are killed before the attempt has a keeper.
     */
    attempt->workspace.parent_folder = preloader_folder(preloader);
}

void attempt_allow_start(struct attempt *attempt, const char *master_addr,
                         const char *gloo_interface)
{
    if (attempt->may_start)
        return;
    attempt->may_start = true;
    attempt->master_addr = xstrdup(master_addr);
    attempt->gloo_interface = xstrdup(gloo_interface);
    timer_start(attempt->advance_timer, 0);
}

void attempt_service_ready(struct attempt *attempt)
{
    timer_start(attempt->advance_timer, 0);
}

void attempt_command_keeper(struct attempt *attempt,
                            struct keeper_command command)
{
    if (command.kind == KEEPER_STOP && attempt->stop_ms == NEVER) {
        attempt->stop_ms = clock_now_ms();
        attempt->stop_signal = command.signal;
    }
    if (command.kind == KEEPER_LEASE)
        attempt->lease_deadline_ms = clock_now_ms() + command.lease_ms;
    if (command.kind == KEEPER_PAUSE || command.kind == KEEPER_RESUME)
        attempt->paused = command.kind == KEEPER_PAUSE;
    attempt->ending |=
        command.kind == KEEPER_STOP || command.kind == KEEPER_RELEASE;
    if (attempt->stage == STAGE_RUNNING)
        keeper_link_send(attempt->keeper, command);
    /* Cancel at once, or the preloader could start workers after the stop. */
    if (attempt->stage == STAGE_STARTING && attempt->ending) {
        keeper_link_destroy(attempt->keeper);
        attempt->keeper = NULL;
    }
    timer_start(attempt->advance_timer, 0);
}

bool attempt_workers_catch(const struct attempt *attempt, int signal)
{
    struct proc process;
    bool has_handler = false;

    for (int i = 0; i < attempt->node->plan->workers; i++) {
        if (attempt->pids[i] <= 0 || !proc_read(attempt->pids[i], &process))
            continue;
        has_handler = proc_has_handler(&process, signal);
        if (!has_handler)
            break;
    }
    return has_handler;
}
