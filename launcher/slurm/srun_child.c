/*
 * srun runs as a keeper's only worker. So a signal reaches it once, whether it
 * is sent to us alone or to the whole job, and it does not outlive us.
 */
#include "launcher/slurm/srun_child.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "launcher/common/signals.h"
#include "launcher/keeper/keeper.h"
#include "launcher/slurm/parent_link.h"
#include "launcher/slurm/parent_server.h"
#include "src/util/clock.h"
#include "src/util/exit_codes.h"
#include "src/util/fd.h"
#include "src/util/fd_event.h"
#include "src/util/log.h"
#include "src/util/random.h"
#include "src/util/xalloc.h"

/* srun gets this long to pass on the last output, and again after our TERM. */
#define SRUN_GRACE_MS 2000
/* A further signal makes srun kill the step, in case its launchers hang. */
#define STOP_SIGNALS_TO_RELAY 2

struct srun_child {
    const struct plan *plan;
    struct srun_call *call;
    struct signals *signals;
    struct parent_server *server;
    struct event *exit_timeout;
    int keeper;
    int start_error;
    int wait_status;
};

static void command_keeper(const struct srun_child *child,
                           struct keeper_command command)
{
    keeper_send(child->keeper, command);
}

/* Before any launcher has connected, srun is the only way to the step. */
static void forward_cb(int signal, int window_ms, void *arg)
{
    struct srun_child *child = arg;
    struct relayed_signal relayed = {
        signal, window_ms ? signals_window_ms(child->signals, true) : 0};

    if (!parent_server_relay(child->server, relayed))
        command_keeper(child, (struct keeper_command){.kind = KEEPER_FORWARD,
                                                      .signal = signal,
                                                      .window_ms = window_ms});
}

static void stop_cb(int signal, int window_ms, void *arg)
{
    struct srun_child *child = arg;

    child->call->last_stop_signal = signal;
    if (++child->call->stop_signals <= STOP_SIGNALS_TO_RELAY)
        forward_cb(signal, window_ms, child);
    else
        command_keeper(child,
                       (struct keeper_command){KEEPER_STOP, .signal = SIGTERM});
}

static void pause_cb(bool paused, void *child)
{
    command_keeper(child, (struct keeper_command){
                              .kind = paused ? KEEPER_PAUSE : KEEPER_RESUME});
}

static void run_ended_cb(void *arg)
{
    struct srun_child *child = arg;

    if (plan_outlasts_lost_node(child->plan))
        timer_start(child->exit_timeout,
                    plan_number(child->plan, OPT_SHUTDOWN_TIMEOUT) +
                        SRUN_GRACE_MS);
}

/* srun waits for a lost node until Slurm notices, which it may never do. */
static void exit_timeout_cb(evutil_socket_t fd, short events, void *child)
{
    log_info("the run is over, but srun still waits for a node; ending it");
    command_keeper(child,
                   (struct keeper_command){KEEPER_STOP, .signal = SIGTERM});
}

static void keeper_event_cb(evutil_socket_t fd, short events, void *arg)
{
    struct srun_child *child = arg;
    struct keeper_event event;
    enum keeper_read_result result = keeper_read(fd, &event);

    if (result == KEEPER_READ_NOTHING)
        return;
    if (result == KEEPER_READ_CLOSED) {
        event_base_loopbreak(child->call->base);
    } else if (event.kind == KEEPER_CANNOT_START) {
        child->start_error = event.start_error;
    } else if (event.kind == KEEPER_EXITED) {
        child->wait_status = event.wait_status;
        command_keeper(child, (struct keeper_command){.kind = KEEPER_RELEASE});
    }
}

static void run_srun(struct srun_child *child)
{
    const struct srun_call *call = child->call;
    struct rlimit file_limit;
    struct spawn srun = {
        call->argv, call->env, {-1, -1}, .file_limit = &file_limit};
    pid_t keeper_pid;

    getrlimit(RLIMIT_NOFILE, &file_limit);
    child->keeper =
        keeper_start(&(struct keeper_job){.workers = &srun,
                                          .count = 1,
                                          .grace_ms = SRUN_GRACE_MS,
                                          /*
                                           * After a KILL, srun could not end
                                           * its step.
                                           */
                                          .term_before_kill = true,
                                          .argv = child->plan->process->argv},
                     &keeper_pid);
    if (child->keeper < 0) {
        child->start_error = errno;
        return;
    }
    /* Each launcher of the step holds a connection to us. */
    if (child->plan->action == ACTION_SRUN)
        fd_raise_limit();

    struct event *event =
        fd_event_readable(call->base, child->keeper, keeper_event_cb, child);
    event_base_dispatch(call->base);
    fd_event_close(&event);
}

static int status_without_verdict(const struct srun_child *child)
{
    if (WIFSIGNALED(child->wait_status))
        return EXIT_SIGNAL_BASE + WTERMSIG(child->wait_status);
    /* With --no-kill, srun may return 0 for a step whose tasks were lost. */
    if (WEXITSTATUS(child->wait_status) != EXIT_SUCCESS ||
        child->plan->action != ACTION_SRUN ||
        !plan_outlasts_lost_node(child->plan))
        return WEXITSTATUS(child->wait_status);
    log_error("srun has ended, but no node told the run's verdict");
    return EXIT_NO_RUN;
}

static int serve_step(struct srun_child *child)
{
    struct srun_call *call = child->call;
    char token[STEP_TOKEN_SIZE];

    random_hex(token, sizeof(token));
    child->server =
        parent_server_create(call->base, token, run_ended_cb, child);
    if (!child->server) {
        log_error("cannot open a port for the run's verdict: %m");
        return EXIT_NO_RUN;
    }
    env_set(&call->env, STEP_TOKEN_VARIABLE, "%s", token);
    env_set(&call->env, PARENT_TOKEN_VARIABLE, "%s", token);
    env_set(&call->env, PARENT_PORT_VARIABLE, "%d",
            parent_server_port(child->server));
    run_srun(child);

    int exit_code = parent_server_exit_code(child->server);
    parent_server_destroy(child->server);
    if (child->start_error)
        return -1;
    return exit_code == NO_VERDICT ? status_without_verdict(child) : exit_code;
}

int srun_child_run(const struct plan *plan, struct srun_call *call)
{
    /* If the keeper is killed, so is srun. */
    struct srun_child child = {plan, call,
                               .wait_status = W_EXITCODE(0, SIGKILL)};

    child.signals =
        signals_create(call->base, plan,
                       (struct signal_handlers){.stop = stop_cb,
                                                .forward = forward_cb,
                                                .pause = pause_cb,
                                                .arg = &child});
    child.exit_timeout =
        xcheck(evtimer_new(call->base, exit_timeout_cb, &child));

    int status = serve_step(&child);
    event_free(child.exit_timeout);
    signals_destroy(child.signals);
    errno = child.start_error;
    return status;
}

void srun_call_clear(struct srun_call *call)
{
    strv_clear(&call->argv);
    strv_clear(&call->env);
    event_base_free(call->base);
}
