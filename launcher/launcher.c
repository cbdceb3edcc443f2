/*
 * Connects the launcher's parts. The member (src/member) decides when workers
 * start and stop, and the functions named *_effect carry that out. The other
 * callbacks tell the member what the workers, the signals and Slurm do.
 *
 * There is at most one attempt at a time, and it has its own services. The loop
 * ends when the verdict has come and the last attempt has closed.
 */
#include "launcher/launcher.h"

#include <event2/event.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>

#include "launcher/attempt/attempt.h"
#include "launcher/common/file_limit.h"
#include "launcher/common/health_monitor.h"
#include "launcher/common/signals.h"
#include "launcher/rendezvous/gloo_interface.h"
#include "launcher/rendezvous/master_addr.h"
#include "launcher/rendezvous/member_io.h"
#include "launcher/rendezvous/status_server.h"
#include "launcher/rendezvous/store_vouch.h"
#include "launcher/reports/console.h"
#include "launcher/reports/run_events.h"
#include "launcher/reports/torchelastic_events.h"
#include "launcher/slurm/bad_node_requeue.h"
#include "launcher/slurm/failed_start.h"
#include "launcher/slurm/parent_link.h"
#include "launcher/slurm/requeue.h"
#include "launcher/slurm/time_limit.h"
#include "src/util/clock.h"
#include "src/util/fd.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* After a stop signal, we wait this long for others to get the verdict. */
#define VERDICT_WAIT_MS 2000
/* We print our own warnings if no coordinator has answered in this time. */
#define WARNINGS_WAIT_MS 5000

struct launcher {
    const struct node_context *node;
    struct plan *plan; /* the same as node->plan */
    const char *log_folder;
    struct event_base *base;
    struct signals *signals;
    struct shared_port *shared_port;
    struct store_access *store_access;
    struct store_vouch store_vouch;
    struct member_io *member_io;
    struct status_server *status_server;
    struct run_events *run_events;
    struct gloo *gloo;
    struct master_addr *master_addr;
    struct health_monitor *health; /* or NULL */
    struct time_limit *time_limit;
    struct requeue requeue;
    struct unix_listener *requeue_blocker; /* or NULL */
    struct failed_tasks failed_tasks;
    struct parent_link *parent; /* or NULL */
    struct preloader *preloader;
    struct attempt *attempt;
    struct services *services; /* for as long as there is an attempt */
    struct error_records error_records;

    /* The run_state that started the attempt, or else the verdict. */
    struct message latest;
    int window_ms; /* of the last stop signal: see signals.h */
    bool paused;
    bool has_lost_connection;       /* and had no run_state since */
    bool stopped_before_checkpoint; /* of the present attempt */
    struct event *exit_timer;
    struct event *warnings_timer;
};

static bool has_verdict(const struct launcher *launcher)
{
    return launcher->latest.run_state.phase == PHASE_OVER;
}

static void keep_run_state(struct launcher *launcher,
                           const struct run_state *run)
{
    message_replace(
        &launcher->latest,
        &(struct message){.type = MESSAGE_RUN_STATE, .run_state = *run});
}

static void log_event(const struct launcher *launcher, const char *state)
{
    const struct run_state *run = &launcher->latest.run_state;

    torchelastic_event_write(
        launcher->node,
        (struct torchelastic_event){
            state, run, .worker = -1,
            .error = has_verdict(launcher) ? run->cause.message : NULL});
}

static void command_keeper(struct launcher *launcher,
                           struct keeper_command command)
{
    if (launcher->attempt)
        attempt_command_keeper(launcher->attempt, command);
}

static void limit_output_wait(struct launcher *launcher, bool at_once)
{
    if (launcher->attempt)
        attempt_limit_output_wait(
            launcher->attempt,
            at_once ? 0
                    : plan_number(launcher->node->plan, OPT_SHUTDOWN_TIMEOUT));
}

static void exit_loop(void *arg)
{
    event_base_loopbreak(((struct launcher *)arg)->base);
}

static void exit_timer_cb(evutil_socket_t fd, short events, void *launcher)
{
    exit_loop(launcher);
}

/*
 * The coordinator sees to it that each warning appears once. But if it cannot
 * be reached, a warning may be what says why.
 */
static void warnings_timer_cb(evutil_socket_t fd, short events, void *plan)
{
    console_print_warnings(plan);
}

static void exit_when_verdict_is_out(struct launcher *launcher)
{
    struct server *server = shared_port_server(launcher->shared_port);

    /* Warnings are left only if we have never reached a coordinator. */
    console_print_warnings(launcher->plan);
    run_events_verdict(launcher->run_events, &launcher->latest.run_state);
    /* If we are the coordinator, the other members still need the verdict. */
    if (server)
        server_when_all_have_verdict(server, exit_loop, launcher);
    else
        timer_start(launcher->exit_timer, 0);
}

static void worker_failed_cb(const struct cause *failure, void *arg)
{
    struct launcher *launcher = arg;
    struct cause reported = *failure;

    /*
     * After the checkpoint signal, too little time is left for a restart. But a
     * restart that had begun by then goes on, or the run would end as a failure
     * and the job would not be requeued.
     */
    if (time_limit_has_signalled(launcher->time_limit) &&
        !launcher->stopped_before_checkpoint) {
        reported.final = true;
        reported.node_is_unfit = false;
    }
    if (failure->traceback_is_shown)
        reported.traceback = NULL;
    run_events_worker_failed(launcher->run_events, failure);
    member_io_worker_failed(launcher->member_io, &reported);
}

static void workers_exited_cb(void *arg)
{
    member_io_workers_exited(((struct launcher *)arg)->member_io);
}

static void attempt_closed_cb(int count, bool clean, void *arg)
{
    struct launcher *launcher = arg;

    attempt_destroy(launcher->attempt);
    launcher->attempt = NULL;
    services_destroy(launcher->services);
    launcher->services = NULL;
    run_events_attempt_ended(launcher->run_events);
    if (has_verdict(launcher)) {
        exit_when_verdict_is_out(launcher);
        return;
    }
    health_monitor_attempt_closed(launcher->health);
    member_io_workers_stopped(launcher->member_io, count, clean);
}

static void maybe_start_workers(void *arg)
{
    struct launcher *launcher = arg;
    const struct placement *placement = &launcher->latest.run_state.placement;
    const char *master_addr = master_addr_get(launcher->master_addr);

    if (launcher->attempt && master_addr &&
        !services_delay_start(launcher->services) &&
        !health_monitor_delays_start(launcher->health) &&
        (gloo_is_ready(launcher->gloo) || !placement->many_hosts))
        attempt_allow_start(
            launcher->attempt, master_addr,
            gloo_interface(launcher->gloo, placement,
                           member_io_own_address(launcher->member_io)));
}

static void service_ready_cb(void *arg)
{
    struct launcher *launcher = arg;

    maybe_start_workers(launcher);
    if (launcher->attempt)
        attempt_service_ready(launcher->attempt);
}

static void health_checked_cb(const struct node_health *health, void *arg)
{
    member_io_health_checked(((struct launcher *)arg)->member_io, health);
}

static void notice_effect(struct notice notice, void *arg)
{
    console_print_notice(notice);
}

static void allow_effect(struct str_list addresses, void *arg)
{
    store_access_allow(((struct launcher *)arg)->store_access, addresses);
}

static struct ports prepare_effect(const struct run_state *run, void *arg)
{
    return shared_port_prepare_store(((struct launcher *)arg)->shared_port,
                                     run);
}

static void send_cb(const struct message *message, void *arg)
{
    member_io_send(((struct launcher *)arg)->member_io, message);
}

static void stepped_cb(int64_t steps, void *arg)
{
    run_events_stepped(((struct launcher *)arg)->run_events, steps);
}

static void start_effect(const struct run_state *run, void *arg)
{
    struct launcher *launcher = arg;

    /* The GPUs that this task has been given may decide its workers. */
    if (run->placement.gpu_share.decided) {
        launcher->plan->workers = run->placement.workers;
        launcher->plan->first_worker = run->placement.first_local_rank;
    }
    keep_run_state(launcher, run);
    launcher->store_vouch = (struct store_vouch){0};
    launcher->stopped_before_checkpoint = false;
    master_addr_choose(launcher->master_addr, launcher->node->plan, run);
    run_events_attempt_began(launcher->run_events, run);
    status_server_run_started(launcher->status_server, run->store_port);
    time_limit_watch(launcher->time_limit, &run->placement);
    requeue_check(&launcher->requeue, run);
    health_monitor_attempt_began(launcher->health);
    log_event(launcher, "RENDEZVOUS");
    log_event(launcher, "ASSIGN_WORKER_RANKS");
    launcher->services =
        services_create(launcher->base, launcher->node, run,
                        (struct service_links){.send = send_cb,
                                               .fail = worker_failed_cb,
                                               .ready = service_ready_cb,
                                               .stepped = stepped_cb,
                                               .arg = launcher});
    launcher->attempt =
        attempt_create(launcher->base, launcher->node, launcher->log_folder,
                       run, launcher->services, &launcher->error_records,
                       (struct attempt_handlers){.failed = worker_failed_cb,
                                                 .exited = workers_exited_cb,
                                                 .closed = attempt_closed_cb,
                                                 .arg = launcher});
    attempt_use_preloader(launcher->attempt, launcher->preloader);
    if (launcher->paused)
        command_keeper(launcher, (struct keeper_command){.kind = KEEPER_PAUSE});
    maybe_start_workers(launcher);
}

static void stop_effect(int signal, enum stop_reason reason,
                        const struct cause *cause, void *arg)
{
    struct launcher *launcher = arg;
    int window_ms = 0;

    /*
     * The keeper waits for a moment if the same signal may be on its way to the
     * workers. That includes a worker's death by TERM, since it may be the
     * first process that a scancel has reached.
     */
    if (reason == STOP_OWN_SIGNAL)
        window_ms = launcher->window_ms;
    else if (reason == STOP_PEER_SIGNAL || cause->signal == SIGTERM)
        window_ms =
            signals_window_ms(launcher->signals, reason == STOP_PEER_SIGNAL);
    if (!time_limit_has_signalled(launcher->time_limit))
        launcher->stopped_before_checkpoint = true;
    if (launcher->services)
        services_stopping(launcher->services);
    command_keeper(launcher, (struct keeper_command){.kind = KEEPER_STOP,
                                                     .signal = signal,
                                                     .window_ms = window_ms});
    if (reason == STOP_PEER_SIGNAL)
        limit_output_wait(launcher, false);
}

static void kill_effect(void *launcher)
{
    command_keeper(launcher, (struct keeper_command){.kind = KEEPER_KILL});
    limit_output_wait(launcher, true);
}

/*
 * The member kills the workers itself when the lease ends. The keeper's later
 * deadline covers a launcher that has been stopped.
 */
static void lease_effect(int64_t left_ms, void *launcher)
{
    int lease_ms = (int)MIN(MAX(left_ms, 0) + FENCE_MARGIN_MS / 2, INT_MAX);

    command_keeper(launcher,
                   (struct keeper_command){KEEPER_LEASE, .lease_ms = lease_ms});
}

static void finish_effect(const struct run_state *verdict, void *arg)
{
    struct launcher *launcher = arg;

    keep_run_state(launcher, verdict);
    time_limit_cancel(launcher->time_limit);
    member_io_close(launcher->member_io);
    if (launcher->attempt)
        command_keeper(launcher,
                       (struct keeper_command){.kind = KEEPER_RELEASE});
    else
        exit_when_verdict_is_out(launcher);
}

static void stop_signal_cb(int signal, int window_ms, void *arg)
{
    struct launcher *launcher = arg;

    launcher->window_ms = window_ms;
    if (has_verdict(launcher) && !launcher->attempt)
        timer_start(launcher->exit_timer, VERDICT_WAIT_MS);
    limit_output_wait(launcher, has_verdict(launcher));
    time_limit_cancel(launcher->time_limit);
    requeue_early(&launcher->requeue, &launcher->latest.run_state,
                  time_limit_has_signalled(launcher->time_limit));
    member_io_signalled(launcher->member_io, signal);
}

static void forward_cb(int signal, int window_ms, void *launcher)
{
    command_keeper(launcher, (struct keeper_command){.kind = KEEPER_FORWARD,
                                                     .signal = signal,
                                                     .window_ms = window_ms});
}

static void checkpoint_cb(int signal, void *arg)
{
    struct launcher *launcher = arg;

    if (launcher->services)
        services_checkpoint_signal(launcher->services);
    forward_cb(signal, 0, launcher);
}

/*
 * A site's default reaches scripts that were not written for it. The signal
 * would kill those, and a requeue would run a finished one again.
 */
static bool may_signal_cb(int signal, void *arg)
{
    const struct launcher *launcher = arg;

    return !plan_is_site_default(launcher->plan, OPT_CHECKPOINT_SIGNAL) ||
           (launcher->attempt &&
            attempt_workers_catch(launcher->attempt, signal));
}

static void checkpoint_due_cb(void *arg)
{
    member_io_checkpoint_due(((struct launcher *)arg)->member_io);
}

static void relayed_cb(struct relayed_signal signal, void *arg)
{
    signals_relay(((struct launcher *)arg)->signals, signal.number,
                  signal.window_ms);
}

static void pause_cb(bool paused, void *arg)
{
    struct launcher *launcher = arg;

    launcher->paused = paused;
    command_keeper(
        launcher,
        (struct keeper_command){.kind = paused ? KEEPER_PAUSE : KEEPER_RESUME});
}

static bool status_query_cb(const struct message *query, void *arg)
{
    return member_io_send(((struct launcher *)arg)->member_io, query);
}

static void handle_stall_event(struct launcher *launcher,
                               const struct stall_event *event)
{
    int signal = launcher->plan->checkpoint.signal;

    if (event->kind == STALL_WANTS_CHECKPOINT && signal &&
        may_signal_cb(signal, launcher))
        checkpoint_cb(signal, launcher);
    run_events_stall(launcher->run_events, event);
}

static void answer_store_question(struct launcher *launcher,
                                  const struct store_check *question)
{
    struct message answer =
        store_vouch_answer(&launcher->store_vouch, question);

    member_io_send(launcher->member_io, &answer);
    message_clear(&answer);
}

static void handle_run_state(struct launcher *launcher,
                             const struct message *message)
{
    const struct run_state *run = &message->run_state;

    strv_clear(&launcher->plan->warnings);
    if (has_verdict(launcher))
        return;
    run_events_follow(launcher->run_events, message,
                      member_io_auth_method(launcher->member_io));
    health_monitor_follow(launcher->health, run);
    if (run->checkpoint_due)
        time_limit_signal_workers(launcher->time_limit);
    /* The user may have mended a module that the preloader has imported. */
    if (run->phase == PHASE_STARTING && run->restarted_by_hand &&
        launcher->preloader && !launcher->attempt) {
        preloader_destroy(launcher->preloader, false);
        launcher->preloader = preloader_create(launcher->base, launcher->node);
    }
}

/*
 * A new coordinator knows no bad nodes. We send ours when it has rebuilt the
 * run, and before its own list replaces them.
 */
static void resend_bad_nodes(struct launcher *launcher)
{
    const struct bad_node_list *list =
        run_events_bad_nodes(launcher->run_events);

    if (launcher->has_lost_connection && list->count > 0)
        member_io_send(
            launcher->member_io,
            &(struct message){MESSAGE_BAD_NODES, .bad_nodes = {*list}});
    launcher->has_lost_connection = false;
}

static void handle_message(struct launcher *launcher,
                           const struct message *message)
{
    switch (message->type) {
    case MESSAGE_BAD_NODES:
        resend_bad_nodes(launcher);
        run_events_set_bad_nodes(launcher->run_events,
                                 &message->bad_nodes.list);
        break;
    case MESSAGE_RUN_STATUS:
    case MESSAGE_STACK_GROUP:
    case MESSAGE_MEMBER_STATUS:
    case MESSAGE_END_OF_STATUS:
        status_server_relay(message, launcher->status_server);
        break;
    case MESSAGE_STALL:
        handle_stall_event(launcher, &message->stall);
        break;
    case MESSAGE_STORE_QUESTION:
        answer_store_question(launcher, &message->store_check);
        break;
    case MESSAGE_STORE_ANSWER:
        store_access_handle_answer(launcher->store_access,
                                   &message->store_check);
        break;
    case MESSAGE_HEARTBEAT:
        /* The coordinator has admitted us, and has dealt with our warnings. */
        strv_clear(&launcher->plan->warnings);
        break;
    case MESSAGE_RUN_STATE:
        resend_bad_nodes(launcher);
        handle_run_state(launcher, message);
        break;
    default:
        break;
    }
    if (launcher->services)
        services_receive(launcher->services, message);
}

/* The message is NULL if the connection to the coordinator has ended. */
static void message_cb(const struct message *message, void *arg)
{
    struct launcher *launcher = arg;

    if (message) {
        handle_message(launcher, message);
        return;
    }
    launcher->has_lost_connection = true;
    status_server_relay(NULL, launcher->status_server);
    if (launcher->services)
        services_disconnected(launcher->services);
}

static bool task_failed_cb(const struct task_failure *failure, void *arg)
{
    struct launcher *launcher = arg;
    struct failed_tasks *failed = &launcher->failed_tasks;

    return failed_tasks_add(failed, launcher->node->plan, failure) ||
           !member_io_give_up_joining(launcher->member_io, failed->reason);
}

static void launcher_init(struct launcher *launcher)
{
    const struct node_context *node = launcher->node;
    struct event_base *base = xcheck(event_base_new());

    launcher->base = base;
    launcher->signals =
        signals_create(base, node->plan,
                       (struct signal_handlers){.stop = stop_signal_cb,
                                                .forward = forward_cb,
                                                .pause = pause_cb,
                                                .arg = launcher});
    launcher->preloader = preloader_create(base, node);
    launcher->health = health_monitor_create(
        base, node->plan,
        (struct health_handlers){.checked = health_checked_cb,
                                 .ready = maybe_start_workers,
                                 .arg = launcher});
    console_limit_warnings(launcher->plan);
    launcher->time_limit = time_limit_create(
        base, node->plan,
        (struct time_limit_handlers){.notify_all_launchers = checkpoint_due_cb,
                                     .may_signal = may_signal_cb,
                                     .signal_workers = checkpoint_cb,
                                     .arg = launcher});
    launcher->parent =
        parent_link_create(base, node->plan, relayed_cb, launcher);
    launcher->requeue.plan = node->plan;
    launcher->requeue_blocker = requeue_block_others(base, node->plan);
    launcher->run_events = run_events_create(node, launcher->log_folder);
    launcher->exit_timer = xcheck(evtimer_new(base, exit_timer_cb, launcher));
    launcher->warnings_timer =
        xcheck(evtimer_new(base, warnings_timer_cb, launcher->plan));
    if (node->plan->slurm.task_id == 0)
        timer_start(launcher->warnings_timer, WARNINGS_WAIT_MS);
    launcher->store_access = store_access_create(base, send_cb, launcher);
    launcher->shared_port = shared_port_create(
        base, node, launcher->store_access, task_failed_cb, launcher);
    launcher->gloo = gloo_create(base, node, maybe_start_workers, launcher);
    launcher->master_addr =
        master_addr_create(base, maybe_start_workers, launcher);
    launcher->status_server =
        status_server_create(base, node, status_query_cb, launcher);
    launcher->member_io = member_io_create(
        base, node, launcher->shared_port,
        (struct member_effects){.notice = notice_effect,
                                .allow = allow_effect,
                                .prepare = prepare_effect,
                                .start = start_effect,
                                .stop = stop_effect,
                                .kill = kill_effect,
                                .finish = finish_effect,
                                .lease = lease_effect,
                                .arg = launcher},
        (struct member_io_handlers){.received = message_cb, .arg = launcher});
}

static void launcher_cleanup(struct launcher *launcher)
{
    health_monitor_destroy(launcher->health);
    member_io_destroy(launcher->member_io);
    status_server_destroy(launcher->status_server);
    gloo_destroy(launcher->gloo);
    master_addr_destroy(launcher->master_addr);
    shared_port_destroy(launcher->shared_port);
    store_access_destroy(launcher->store_access);
    unix_listener_close(launcher->requeue_blocker);
    parent_link_destroy(launcher->parent);
    time_limit_destroy(launcher->time_limit);
    preloader_destroy(launcher->preloader,
                      launcher->latest.run_state.cause.exit_code ==
                          EXIT_SUCCESS);
    signals_destroy(launcher->signals);
    event_free(launcher->exit_timer);
    event_free(launcher->warnings_timer);
    event_base_free(launcher->base);
}

/* If this task was refused, the step's other tasks must not wait for it. */
static void end_unformed_step(const struct launcher *launcher)
{
    const struct plan *plan = launcher->node->plan;
    const struct run_state *verdict = &launcher->latest.run_state;

    if (verdict->cause.kind != CAUSE_REFUSED || verdict->placement.members > 0)
        return;
    if (launcher->failed_tasks.reason)
        failed_start_refuse_all(plan, &launcher->failed_tasks);
    else
        failed_start_report(plan, FAILED_BY_REFUSAL);
}

static void requeue_for_bad_nodes(const struct launcher *launcher)
{
    const struct run_state *verdict = &launcher->latest.run_state;
    struct strv excluded = {0};

    bad_node_requeue(launcher->plan, verdict,
                     run_events_bad_nodes(launcher->run_events), &excluded);
    run_events_nodes_excluded(launcher->run_events, verdict, &excluded);
    strv_clear(&excluded);
}

int launcher_run(const struct node_context *node, struct plan *plan,
                 const char *log_folder)
{
    struct launcher launcher = {
        .node = node, .plan = plan, .log_folder = log_folder};
    const struct run_state *verdict = &launcher.latest.run_state;

    fd_raise_limit();
    file_limit_check_at_start(node);
    launcher_init(&launcher);
    event_base_dispatch(launcher.base);
    /* This comes first, since Slurm may kill this task when another exits. */
    error_file_write(plan, &launcher.error_records, verdict);
    error_records_clear(&launcher.error_records);

    bool checkpointed = time_limit_has_signalled(launcher.time_limit);
    /*
     * If a firewall hides the parent, calling it would only delay our exit.
     * That is worth it only in a step that outlasts a lost node, where srun's
     * own exit code may be wrong.
     */
    bool reports_to_parent = parent_link_is_connected(launcher.parent) ||
                             plan_outlasts_lost_node(node->plan);
    launcher_cleanup(&launcher);

    int status = verdict->cause.exit_code;
    log_event(&launcher, status == EXIT_SUCCESS ? "SUCCEEDED" : "FAILED");
    run_events_finish(launcher.run_events, verdict);
    if (reports_to_parent)
        parent_send_verdict(node->plan, verdict);
    requeue_finish(&launcher.requeue, verdict, checkpointed);
    if (!checkpointed && !launcher.requeue.requested)
        requeue_for_bad_nodes(&launcher);
    run_events_destroy(launcher.run_events);
    end_unformed_step(&launcher);
    failed_tasks_clear(&launcher.failed_tasks);
    message_clear(&launcher.latest);
    return status;
}
