#include "launcher/shard_worker/main.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/shard_worker/state.h"
#include "src/config/values.h"
#include "src/shards/calls.h"
#include "src/shards/results.h"
#include "src/util/clock.h"
#include "src/util/exit_codes.h"
#include "src/util/fd_event.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"
#include "src/wire/shard_message.h"

#define SLOT_NAME "rr-slot"
#define YOUNG_COMMAND_MS 250

static void take_signal(struct slot *slot, int number, pid_t sender)
{
    /* A script that cleans up with "kill 0" does not mean us. */
    if (number == SIGCHLD || (sender > 0 && getsid(sender) == getpid()))
        return;
    /* The keeper sends these to the whole group, and others to us alone. */
    if (sigismember(&slot->stop_signals, number)) {
        slot->stop_signal = slot->stop_signal ? slot->stop_signal : number;
        /* Whoever signals a list of processes may have made it too early. */
        if (sender != getppid() &&
            clock_now_ms() - slot->child.started_ms < YOUNG_COMMAND_MS)
            child_stop(&slot->child);
    } else if (sender == getppid() && number != slot->held_signal &&
               number != SIGCONT) {
        child_signal(&slot->child, number);
    }
}

/* It leaves SIGCHLD's work to the loop, so that it can be called anywhere. */
void slot_read_signals(struct slot *slot)
{
    struct signalfd_siginfo info;

    while (read(event_get_fd(slot->signalled), &info, sizeof(info)) ==
           sizeof(info)) {
        take_signal(slot, (int)info.ssi_signo, (pid_t)info.ssi_pid);
        slot->must_reap |= info.ssi_signo == SIGCHLD;
    }
    if (slot->must_reap)
        event_active(slot->signalled, EV_READ, 0);
}

static void signalled_cb(evutil_socket_t fd, short events, void *arg)
{
    struct slot *slot = arg;

    slot_read_signals(slot);
    slot->must_reap = false;
    child_reap(&slot->child);
    slot_steer(slot);
}

static bool is_beaten_throughout(const struct slot *slot)
{
    for (const struct task *task = slot->tasks; task; task = task->next)
        if (!task->beaten)
            return false;
    return slot->tasks != NULL;
}

void slot_steer(struct slot *slot)
{
    bool ending = slot->over || slot->stop_signal;

    if (is_beaten_throughout(slot) && !slot->stop_signal) {
        slot->stopped_child = true;
        child_stop(&slot->child);
    }
    while (ending && slot->waiters)
        loops_hand_out(slot, NULL);
    /* After a stop, the keeper sees to what is left, with the usual grace. */
    if (ending &&
        (!slot->child.pid || (slot->stop_signal && slot->child.exited)))
        event_base_loopbreak(slot->base);

    int wanted = !slot->child.pid ? 1 : slot->stopped_child ? 0 : slot->waiting;
    for (; !ending && !slot->has_given_up && slot->asked < wanted;
         slot->asked++)
        call_send(&slot->line, CALL_SHARD_WANT, 0, NULL, 0);
}

void slot_take_grant(struct slot *slot, int shard, int failures,
                     const char *item)
{
    struct task *task = task_begin(slot, shard, failures, item);

    slot->asked--;
    if (!task)
        return;
    idleness_restart(&slot->idleness);
    if (!slot->stop_signal && !slot->child.pid && !slot->has_given_up)
        slot_command_start(slot, task);
    else if (!slot->stop_signal && slot->waiters && !slot->stopped_child)
        loops_hand_out(slot, task);
    else
        task_give_back(slot, task);
}

static void ordered_cb(evutil_socket_t fd, short events, void *arg)
{
    struct slot *slot = arg;
    struct call_header header;
    struct slot_order order;
    char *body;

    /* The launcher has gone, and the keeper is about to kill us. */
    if (call_receive(&slot->line, &header, &body) < 0 ||
        header.kind != CALL_ANSWER || header.length < sizeof(order))
        _exit(EXIT_NO_RUN);
    memcpy(&order, body, sizeof(order));
    slot->over |= order.op == SHARD_OVER;
    for (struct task *task = slot->tasks; task; task = task->next)
        task->beaten |= slot->over || (order.op == SHARD_CANCEL &&
                                       task->shard == header.number);
    if (order.op == SLOT_PROGRESS)
        idleness_restart(&slot->idleness);
    if (order.op == SHARD_GRANT)
        slot_lock_then_take(slot, (int)header.number, order.failures,
                            body + sizeof(order));
    free(body);
    slot_steer(slot);
}

static bool read_arguments(struct slot *slot, char **argv)
{
    for (int i = 0; i <= SLOT_COMMAND; i++)
        if (!argv[i])
            return false;
    slot->folder = *argv[SLOT_FOLDER] ? argv[SLOT_FOLDER] : NULL;
    slot->script = *argv[SLOT_SCRIPT] ? argv[SLOT_SCRIPT] : NULL;
    slot->hang_warn_ms = strtoll(argv[SLOT_HANG_WARN_MS], NULL, 10);
    slot->hang_timeout_ms = strtoll(argv[SLOT_HANG_TIMEOUT_MS], NULL, 10);
    slot->lock_timeout_ms = strtoll(argv[SLOT_LOCK_TIMEOUT_MS], NULL, 10);
    slot->command = argv + SLOT_COMMAND;
    if (!signals_parse(argv[SLOT_STOP_SIGNALS], &slot->stop_signals))
        return false;
    /* After a failure elsewhere it is always this one. */
    sigaddset(&slot->stop_signals, SIGTERM);
    return parse_int(argv[SLOT_HELD_SIGNAL], 0, NSIG, &slot->held_signal);
}

static void serve(struct slot *slot)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    slot->base = xcheck(event_base_new());
    slot_command_open(slot);
    slot_lock_open(slot);
    tasks_open(slot);
    loops_open(slot);

    int signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    struct event *ordered =
        fd_event_readable(slot->base, slot->line.fd, ordered_cb, slot);
    slot->signalled =
        fd_event_readable(slot->base, signals, signalled_cb, slot);
    slot_steer(slot);
    event_base_dispatch(slot->base);

    tasks_close(slot);
    slot_lock_close(slot);
    event_free(ordered);
    event_free(slot->signalled);
    loops_close(slot);
    slot_command_close(slot);
    event_base_free(slot->base);
}

static int die_of(int number)
{
    sigset_t only;

    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    return EXIT_SIGNAL_BASE + number;
}

int shard_slot_main(char **argv)
{
    struct slot slot = {0};

    if (!read_arguments(&slot, argv) || call_connect(&slot.line) < 0) {
        log_error("a shard slot cannot reach its launcher");
        log_flush(LOG_EXIT_TIMEOUT_MS);
        return EXIT_NO_RUN;
    }
    prctl(PR_SET_NAME, SLOT_NAME);
    serve(&slot);
    if (slot.over && slot.folder)
        results_sweep(slot.folder);
    log_flush(LOG_EXIT_TIMEOUT_MS);
    if (!slot.over)
        return die_of(slot.stop_signal);
    return WIFSIGNALED(slot.status) ? die_of(WTERMSIG(slot.status))
                                    : WEXITSTATUS(slot.status);
}
