#include "launcher/common/signals.h"

#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/util/clock.h"
#include "src/util/fd_event.h"
#include "src/util/xalloc.h"

/* systemd and the like signal a list of processes almost at once. */
#define WINDOW_MS 20
#define SLURM_WINDOW_MS 500
#define SLURM_CROSS_NODE_WINDOW_MS 1000
/* Slurm stops a job two seconds after its TSTP. */
#define SLURM_PAUSE_MAX_MS 10000

struct signals {
    struct signal_handlers handlers;
    struct event *readable;
    sigset_t stopping;
    bool under_slurm;
    bool paused_by_slurm;
    struct event *pause_timer;
    struct event *relay_timer;
    int64_t direct_ms[NSIG];         /* when it last came directly, or 0 */
    int64_t relay_deadline_ms[NSIG]; /* 0 unless a relayed one is waiting */
};

int signals_window_ms(const struct signals *signals, bool on_another_node)
{
    if (!signals->under_slurm)
        return WINDOW_MS;
    return on_another_node ? SLURM_CROSS_NODE_WINDOW_MS : SLURM_WINDOW_MS;
}

/* Suspends the launcher by TSTP and not STOP, which tells the shell why. */
static void suspend(const struct signals *signals)
{
    sigset_t tstp;

    sigemptyset(&tstp);
    sigaddset(&tstp, SIGTSTP);
    signals->handlers.pause(true, signals->handlers.arg);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &tstp, NULL);
    pthread_sigmask(SIG_BLOCK, &tstp, NULL);
    signals->handlers.pause(false, signals->handlers.arg);
}

static void deliver(const struct signals *signals, int number, int window_ms)
{
    const struct signal_handlers *handlers = &signals->handlers;

    if (sigismember(&signals->stopping, number))
        handlers->stop(number, window_ms, handlers->arg);
    else
        handlers->forward(number, window_ms, handlers->arg);
}

static void relay_cb(evutil_socket_t fd, short events, void *arg)
{
    struct signals *signals = arg;
    int64_t next_ms = NEVER;

    for (int number = 1; number < NSIG; number++) {
        int64_t deadline_ms = signals->relay_deadline_ms[number];

        if (deadline_ms > clock_now_ms()) {
            next_ms = MIN(next_ms, deadline_ms);
        } else if (deadline_ms) {
            signals->relay_deadline_ms[number] = 0;
            deliver(signals, number, 0);
        }
    }
    timer_start_at(signals->relay_timer, next_ms);
}

void signals_relay(struct signals *signals, int number, int window_ms)
{
    int64_t now_ms = clock_now_ms(), direct_ms = signals->direct_ms[number];

    signals->direct_ms[number] = 0;
    if (direct_ms && now_ms - direct_ms < window_ms)
        return;
    if (signals->relay_deadline_ms[number])
        deliver(signals, number, 0);
    signals->relay_deadline_ms[number] = now_ms + window_ms;
    timer_start(signals->relay_timer, 0);
}

/*
 * scontrol suspend sends TSTP, and stops the job two seconds later. Under
 * proctrack/pgid that stop misses the workers, which have groups of their own.
 */
static void set_paused_by_slurm(struct signals *signals, bool paused)
{
    if (paused != signals->paused_by_slurm)
        signals->handlers.pause(paused, signals->handlers.arg);
    signals->paused_by_slurm = paused;
    timer_start_at(signals->pause_timer,
                   paused ? clock_now_ms() + SLURM_PAUSE_MAX_MS : NEVER);
}

/*
 * This timer can fire only while the job is not suspended. It resumes the
 * workers in case a wrapper passed TSTP on to us but not CONT.
 */
static void pause_over_cb(evutil_socket_t fd, short events, void *signals)
{
    set_paused_by_slurm(signals, false);
}

static void dispatch(struct signals *signals,
                     const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    /*
     * A terminal's signal reaches only us, as the workers have sessions of
     * their own.
     */
    bool from_terminal = info->ssi_code == SI_KERNEL;

    if (number == SIGCHLD) {
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    } else if (number == SIGCONT) {
        set_paused_by_slurm(signals, false);
    } else if (number != SIGTSTP || sigismember(&signals->stopping, number)) {
        /* A direct signal cancels its relayed copy, whichever comes first. */
        signals->direct_ms[number] =
            signals->relay_deadline_ms[number] ? 0 : clock_now_ms();
        signals->relay_deadline_ms[number] = 0;
        deliver(signals, number,
                from_terminal ? 0 : signals_window_ms(signals, false));
    } else if (from_terminal || !signals->under_slurm) {
        suspend(signals);
    } else {
        set_paused_by_slurm(signals, true);
    }
}

static void readable_cb(evutil_socket_t fd, short events, void *signals)
{
    struct signalfd_siginfo info;

    while (read(fd, &info, sizeof(info)) == sizeof(info))
        dispatch(signals, &info);
}

static bool is_ignored(int number)
{
    struct sigaction action;

    return sigaction(number, NULL, &action) == 0 &&
           action.sa_handler == SIG_IGN;
}

struct signals *signals_create(struct event_base *base, const struct plan *plan,
                               struct signal_handlers handlers)
{
    static const int always[] = {SIGCHLD,  SIGUSR1, SIGUSR2,
                                 SIGWINCH, SIGTSTP, SIGCONT};
    struct signals *signals = xcalloc(1, sizeof(*signals));

    signals->handlers = handlers;
    signals->under_slurm = env_get(plan->process->env, "SLURM_JOB_ID") != NULL;
    signals->stopping = plan->stop_signals;
    if (is_ignored(SIGHUP)) /* nohup */
        sigdelset(&signals->stopping, SIGHUP);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    sigset_t watched = signals->stopping;
    for (size_t i = 0; i < COUNT_OF(always); i++)
        sigaddset(&watched, always[i]);
    sigdelset(&watched, SIGPIPE);

    /* A closed pipe or a file size limit is an error to report, not our end. */
    sigset_t blocked = watched;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);

    int fd = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
    signals->readable = fd_event_readable(base, fd, readable_cb, signals);
    signals->pause_timer = xcheck(evtimer_new(base, pause_over_cb, signals));
    signals->relay_timer = xcheck(evtimer_new(base, relay_cb, signals));
    return signals;
}

void signals_destroy(struct signals *signals)
{
    fd_event_close(&signals->readable);
    event_free(signals->pause_timer);
    event_free(signals->relay_timer);
    free(signals);
}
