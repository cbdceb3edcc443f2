/*
 * srun runs as a keeper's only worker. So a signal reaches it once, whether it
 * is sent to us alone or to the whole job, and it does not outlive us.
 */
#include "launcher/slurm/srun_watch.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "launcher/signals.h"
#include "launcher/slurm/verdict_post.h"
#include "launcher/workers/keeper.h"
#include "util/clock.h"
#include "util/exit_codes.h"
#include "util/log.h"
#include "util/watch.h"
#include "util/xalloc.h"

/* For srun to pass on the last output, and again to heed our TERM. */
#define SRUN_GRACE_MS 2000

struct watch {
    const struct plan *plan;
    struct event_base *base;
    struct event *overdue;
    int keeper;
    int start_error;
    int wait_status;
};

static void order_keeper(const struct watch *watch, struct keeper_order order)
{
    keeper_send(watch->keeper, order);
}

static void pass_on_cb(int signal, int window_ms, void *watch)
{
    order_keeper(watch,
                 (struct keeper_order){KEEPER_PASS_ON, signal, window_ms});
}

static void pause_cb(bool paused, void *watch)
{
    order_keeper(watch, (struct keeper_order){.kind = paused ? KEEPER_PAUSE
                                                             : KEEPER_RESUME});
}

static void run_ended_cb(void *arg)
{
    struct watch *watch = arg;

    timer_start(watch->overdue,
                plan_number(watch->plan, OPT_SHUTDOWN_TIMEOUT) + SRUN_GRACE_MS);
}

/* srun waits for a lost node until Slurm notices, which it may never do. */
static void overdue_cb(evutil_socket_t fd, short events, void *watch)
{
    log_info("the run is over, but srun still waits for a node; ending it");
    order_keeper(watch, (struct keeper_order){KEEPER_STOP, .signal = SIGTERM});
}

static void news_cb(evutil_socket_t fd, short events, void *arg)
{
    struct watch *watch = arg;
    struct keeper_news news;

    if (recv(fd, &news, sizeof(news), 0) != sizeof(news)) {
        event_base_loopbreak(watch->base);
    } else if (news.kind == KEEPER_CANNOT_START) {
        watch->start_error = news.value;
    } else if (news.kind == KEEPER_EXITED) {
        watch->wait_status = news.value;
        order_keeper(watch, (struct keeper_order){.kind = KEEPER_RELEASE});
    }
}

static void run_srun(struct watch *watch, const struct strv *argv,
                     const struct strv *env)
{
    struct rlimit file_limit;
    struct spawn srun = {*argv, *env, {-1, -1}, .file_limit = &file_limit};
    pid_t keeper_pid;

    getrlimit(RLIMIT_NOFILE, &file_limit);
    watch->keeper =
        keeper_start(&(struct keeper_job){.workers = &srun,
                                          .count = 1,
                                          .grace_ms = SRUN_GRACE_MS,
                                          /* Or srun could not end its step. */
                                          .gentle = true,
                                          .argv = watch->plan->around->argv},
                     &keeper_pid);
    if (watch->keeper < 0) {
        watch->start_error = errno;
        return;
    }

    struct event *news =
        watch_readable(watch->base, watch->keeper, news_cb, watch);
    event_base_dispatch(watch->base);
    watch_close(&news);
}

/* With --no-kill, srun may return 0 for a step whose tasks were lost. */
static int status_without_verdict(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        return EXIT_SIGNAL_BASE + WTERMSIG(wait_status);
    if (WEXITSTATUS(wait_status) != EXIT_SUCCESS)
        return WEXITSTATUS(wait_status);
    log_error("srun has ended, but no node told the run's verdict");
    return EXIT_NO_RUN;
}

static int see_through(struct watch *watch, const struct strv *argv,
                       struct strv *env)
{
    struct mailbox *mailbox =
        mailbox_open(watch->base, env_get(env->items, STEP_TOKEN_VARIABLE),
                     run_ended_cb, watch);

    if (!mailbox) {
        log_error("cannot open a port for the run's verdict: %m");
        return EXIT_NO_RUN;
    }
    env_set(env, MAILBOX_PORT_VARIABLE, "%d", mailbox_port(mailbox));
    run_srun(watch, argv, env);

    int exit_code = mailbox_exit_code(mailbox);
    mailbox_close(mailbox);
    if (watch->start_error)
        return -1;
    return exit_code == NO_VERDICT ? status_without_verdict(watch->wait_status)
                                   : exit_code;
}

int srun_watch(const struct plan *plan, const struct strv *argv,
               struct strv *env)
{
    /* If the keeper is killed, so is srun. */
    struct watch watch = {plan, xcheck(event_base_new()),
                          .wait_status = W_EXITCODE(0, SIGKILL)};
    struct signals *signals = signals_create(
        watch.base, plan,
        (struct signal_handlers){pass_on_cb, pass_on_cb, pause_cb, &watch});

    watch.overdue = xcheck(evtimer_new(watch.base, overdue_cb, &watch));

    int status = see_through(&watch, argv, env);
    event_free(watch.overdue);
    signals_destroy(signals);
    event_base_free(watch.base);
    errno = watch.start_error;
    return status;
}
