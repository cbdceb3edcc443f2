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

/* For what the command leaves running to end by itself, and then after TERM. */
#define GRACE_MS 1000
#define GRACES_FOR_A_WRITER 5
#define KILL_REPEAT_MS 50
#define SIGNALS_UNTIL_GIVING_UP 20

static void finish(struct child *child)
{
    event_del(child->due);
    child->pid = 0;
    child->ended(child->status, child->arg);
}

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
    timer_start(child->due, first ? GRACE_MS : KILL_REPEAT_MS);
}

static bool waits_for_writer(struct child *child)
{
    if (child->signals_sent > 0)
        return false;

    char *writer = writers_find(child->draft);
    if (writer && child->draft && ++child->graces < GRACES_FOR_A_WRITER) {
        free(writer);
        return true;
    }
    child->writer = writer;
    return false;
}

static void due_cb(evutil_socket_t fd, short events, void *arg)
{
    struct child *child = arg;

    if (waits_for_writer(child))
        timer_start(child->due, GRACE_MS);
    else if (child->exited && child->signals_sent >= SIGNALS_UNTIL_GIVING_UP)
        finish(child);
    else if (child->signals_sent < SIGNALS_UNTIL_GIVING_UP)
        escalate(child);
}

void child_init(struct child *child, struct event_base *base,
                void (*ended)(int status, void *arg), void *arg)
{
    *child = (struct child){.ended = ended, .arg = arg};
    child->due = xcheck(evtimer_new(base, due_cb, child));
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void child_clear(struct child *child)
{
    event_free(child->due);
    free(child->draft);
    free(child->writer);
}

/* It has the slot's memory, and is safe there since no signal has a handler. */
static int become(char *const *argv, char *const *env, pid_t parent)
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
                const char *draft)
{
    static volatile int reason;
    pid_t parent = getpid();

    reason = 0;
    /* NOLINTBEGIN(*vfork,*Vfork): posix_spawn cannot set the death signal. */
    pid_t pid = vfork();
    if (pid == 0) {
        reason = become(argv, env->items, parent);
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
    child->signals_sent = child->graces = 0;
    free(child->draft);
    child->draft = xstrdup(draft);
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
    else if (!evtimer_pending(child->due, NULL))
        timer_start(child->due, GRACE_MS);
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
