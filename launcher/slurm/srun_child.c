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

/* For srun to pass on the last output, and again to heed our TERM. */
#define SRUN_GRACE_MS 2000
/* One more makes srun kill the step, in case its launchers do not answer. */
#define STOP_SIGNALS_TO_RELAY 2

struct watch {
    const struct plan *plan;
    struct srun_call *call;
    struct signals *signals;
    struct parent_server *server;
    struct event *overdue;
    int keeper;
    int start_error;
    int wait_status;
};

static void command_keeper(const struct watch *watch,
                           struct keeper_command command)
{
    keeper_send(watch->keeper, command);
}

/* Before any launcher has connected, srun is the only way to the step. */
static void pass_on_cb(int signal, int window_ms, void *arg)
{
    struct watch *watch = arg;
    struct relayed_signal relayed = {
        signal, window_ms ? signals_window_ms(watch->signals, true) : 0};

    if (!parent_server_relay(watch->server, relayed))
        command_keeper(
            watch, (struct keeper_command){KEEPER_PASS_ON, signal, window_ms});
}

static void stop_cb(int signal, int window_ms, void *arg)
{
    struct watch *watch = arg;

    watch->call->last_stop_signal = signal;
    if (++watch->call->stop_signals <= STOP_SIGNALS_TO_RELAY)
        pass_on_cb(signal, window_ms, watch);
    else
        command_keeper(watch,
                       (struct keeper_command){KEEPER_STOP, .signal = SIGTERM});
}

static void pause_cb(bool paused, void *watch)
{
    command_keeper(watch, (struct keeper_command){
                              .kind = paused ? KEEPER_PAUSE : KEEPER_RESUME});
}

static void run_ended_cb(void *arg)
{
    struct watch *watch = arg;

    if (plan_tolerates_node_loss(watch->plan))
        timer_start(watch->overdue,
                    plan_number(watch->plan, OPT_SHUTDOWN_TIMEOUT) +
                        SRUN_GRACE_MS);
}

/* srun waits for a lost node until Slurm notices, which it may never do. */
static void overdue_cb(evutil_socket_t fd, short events, void *watch)
{
    log_info("the run is over, but srun still waits for a node; ending it");
    command_keeper(watch,
                   (struct keeper_command){KEEPER_STOP, .signal = SIGTERM});
}

static void news_cb(evutil_socket_t fd, short events, void *arg)
{
    struct watch *watch = arg;
    struct keeper_event event;
    enum keeper_read_result result = keeper_read(fd, &event);

    if (result == KEEPER_READ_NOTHING)
        return;
    if (result == KEEPER_READ_CLOSED) {
        event_base_loopbreak(watch->call->base);
    } else if (event.kind == KEEPER_CANNOT_START) {
        watch->start_error = event.value;
    } else if (event.kind == KEEPER_EXITED) {
        watch->wait_status = event.value;
        command_keeper(watch, (struct keeper_command){.kind = KEEPER_RELEASE});
    }
}

static void run_srun(struct watch *watch)
{
    const struct srun_call *call = watch->call;
    struct rlimit file_limit;
    struct spawn srun = {
        call->argv, call->env, {-1, -1}, .file_limit = &file_limit};
    pid_t keeper_pid;

    getrlimit(RLIMIT_NOFILE, &file_limit);
    watch->keeper =
        keeper_start(&(struct keeper_job){.workers = &srun,
                                          .count = 1,
                                          .grace_ms = SRUN_GRACE_MS,
                                          /* Or srun could not end its step. */
                                          .gentle = true,
                                          .argv = watch->plan->process->argv},
                     &keeper_pid);
    if (watch->keeper < 0) {
        watch->start_error = errno;
        return;
    }
    /* Each launcher of the step holds a connection to us. */
    if (watch->plan->action == ACTION_SRUN)
        fd_raise_limit();

    struct event *event =
        fd_event_readable(call->base, watch->keeper, news_cb, watch);
    event_base_dispatch(call->base);
    fd_event_close(&event);
}

static int status_without_verdict(const struct watch *watch)
{
    if (WIFSIGNALED(watch->wait_status))
        return EXIT_SIGNAL_BASE + WTERMSIG(watch->wait_status);
    /* With --no-kill, srun may return 0 for a step whose tasks were lost. */
    if (WEXITSTATUS(watch->wait_status) != EXIT_SUCCESS ||
        watch->plan->action != ACTION_SRUN ||
        !plan_tolerates_node_loss(watch->plan))
        return WEXITSTATUS(watch->wait_status);
    log_error("srun has ended, but no node told the run's verdict");
    return EXIT_NO_RUN;
}

static int serve_step(struct watch *watch)
{
    struct srun_call *call = watch->call;
    char token[STEP_TOKEN_SIZE];

    random_hex(token, sizeof(token));
    watch->server =
        parent_server_create(call->base, token, run_ended_cb, watch);
    if (!watch->server) {
        log_error("cannot open a port for the run's verdict: %m");
        return EXIT_NO_RUN;
    }
    env_set(&call->env, STEP_TOKEN_VARIABLE, "%s", token);
    env_set(&call->env, PARENT_TOKEN_VARIABLE, "%s", token);
    env_set(&call->env, PARENT_PORT_VARIABLE, "%d",
            parent_server_port(watch->server));
    run_srun(watch);

    int exit_code = parent_server_exit_code(watch->server);
    parent_server_destroy(watch->server);
    if (watch->start_error)
        return -1;
    return exit_code == NO_VERDICT ? status_without_verdict(watch) : exit_code;
}

int srun_child_run(const struct plan *plan, struct srun_call *call)
{
    /* If the keeper is killed, so is srun. */
    struct watch watch = {plan, call, .wait_status = W_EXITCODE(0, SIGKILL)};

    watch.signals =
        signals_create(call->base, plan,
                       (struct signal_handlers){.stop = stop_cb,
                                                .pass_on = pass_on_cb,
                                                .pause = pause_cb,
                                                .arg = &watch});
    watch.overdue = xcheck(evtimer_new(call->base, overdue_cb, &watch));

    int status = serve_step(&watch);
    event_free(watch.overdue);
    signals_destroy(watch.signals);
    errno = watch.start_error;
    return status;
}

void srun_call_clear(struct srun_call *call)
{
    strv_clear(&call->argv);
    strv_clear(&call->env);
    event_base_free(call->base);
}
