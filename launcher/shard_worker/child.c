#include "launcher/shard_worker/child.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/shard_worker/leftover_processes.h"
#include "src/util/clock.h"
#include "src/util/proc.h"
#include "src/util/xalloc.h"

/*
 * Processes that the command leaves running get this long to exit by
 * themselves, and as long again after SIGTERM.
 */
#define GRACE_MS 1000
#define MAX_WRITER_GRACE_PERIODS 5
#define KILL_REPEAT_MS 50
#define MAX_SIGNALS_SENT 20

static void finish(struct child *child)
{
    event_del(child->timer);
    child->pid = 0;
    child->ended(child->status, child->arg);
}

/* Sends SIGTERM to all our descendants the first time, and SIGKILL after. */
static void escalate(struct child *child)
{
    bool first = child->signals_sent++ == 0;
    int signal = first ? SIGTERM : SIGKILL;
    struct proc_list found;

    if (!proc_list_descendants(&found))
        child_signal(child, signal);
    for (size_t i = 0; i < found.count; i++)
        kill(found.items[i].pid, signal);
    free(found.items);
    timer_start(child->timer, first ? GRACE_MS : KILL_REPEAT_MS);
}

/*
 * Whether to allow another grace period, because a leftover process may still
 * be writing the result. If we stop waiting for one, we keep its name.
 */
static bool waits_for_writer(struct child *child)
{
    if (child->signals_sent > 0)
        return false;

    char *writer = leftover_find_writer(child->staging);
    if (writer && child->staging &&
        ++child->grace_periods < MAX_WRITER_GRACE_PERIODS) {
        free(writer);
        return true;
    }
    child->writer = writer;
    return false;
}

static void timer_cb(evutil_socket_t fd, short events, void *arg)
{
    struct child *child = arg;

    if (waits_for_writer(child))
        timer_start(child->timer, GRACE_MS);
    else if (child->exited && child->signals_sent >= MAX_SIGNALS_SENT)
        finish(child);
    else if (child->signals_sent < MAX_SIGNALS_SENT)
        escalate(child);
}

void child_init(struct child *child, struct event_base *base,
                void (*ended)(int status, void *arg), void *arg)
{
    *child = (struct child){.ended = ended, .arg = arg};
    child->timer = xcheck(evtimer_new(base, timer_cb, child));
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void child_clear(struct child *child)
{
    event_free(child->timer);
    free(child->staging);
    free(child->writer);
}

/*
 * This runs after vfork, in the slot's own memory. That is safe because the
 * slot has no signal handlers, which could otherwise run here.
 */
static int exec_command(char *const *argv, char *const *env, pid_t parent)
{
    sigset_t none;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        return ESRCH;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvpe(argv[0], argv, env);
    return errno;
}

int child_start(struct child *child, char *const *argv, const struct strv *env,
                const char *staging)
{
    static volatile int reason;
    pid_t parent = getpid();

    reason = 0;
    /* NOLINTBEGIN(*vfork,*Vfork): posix_spawn cannot set the death signal. */
    pid_t pid = vfork();
    if (pid == 0) {
        reason = exec_command(argv, env->items, parent);
        _exit(EXIT_FAILURE);
    }
    /* NOLINTEND(*vfork,*Vfork) */
    if (pid < 0)
        return errno;
    if (reason) {
        waitpid(pid, NULL, 0);
        return reason;
    }
    child->pid = pid;
    child->started_ms = clock_now_ms();
    child->exited = false;
    child->signals_sent = child->grace_periods = 0;
    free(child->staging);
    child->staging = xstrdup(staging);
    free(child->writer);
    child->writer = NULL;
    return 0;
}

void child_reap(struct child *child)
{
    int status;
    pid_t pid;

    while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
        if (pid == child->pid) {
            child->exited = true;
            child->status = status;
        }
    if (!child->pid || !child->exited)
        return;
    if (pid < 0)
        finish(child);
    else if (!evtimer_pending(child->timer, NULL))
        timer_start(child->timer, GRACE_MS);
}

void child_signal(const struct child *child, int signal)
{
    if (child->pid && !child->exited)
        kill(child->pid, signal);
}

void child_stop(struct child *child)
{
    if (child->pid && child->signals_sent == 0)
        escalate(child);
}
