/*
 * The slot's event loop. All signals are blocked and read from a signalfd.
 * Callbacks change the slot's state and then call slot_advance, which decides
 * whether to stop the command, ask for more shards or exit.
 */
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
#define RECENT_START_MS 250

static void handle_signal(struct slot *slot, int number, pid_t sender)
{
    /*
     * Signals from our own session are ignored, because a script that cleans up
     * with "kill 0" does not mean to stop the slot.
     */
    if (number == SIGCHLD || (sender > 0 && getsid(sender) == getpid()))
        return;
    /*
     * The keeper sends stop signals to our whole process group, so the command
     * has them already. It sends other signals to us alone.
     */
    if (sigismember(&slot->stop_signals, number)) {
        slot->stop_signal = slot->stop_signal ? slot->stop_signal : number;
        /*
         * A sender other than the keeper may have listed the job's processes
         * before the command started, and so have missed it.
         */
        if (sender != getppid() &&
            clock_now_ms() - slot->child.started_ms < RECENT_START_MS)
            child_stop(&slot->child);
    } else if (sender == getppid() && number != slot->checkpoint_signal &&
               number != SIGCONT) {
        child_signal(&slot->child, number);
    }
}

/*
 * Children are reaped later, from the event loop, so that any callback can call
 * this without the command ending under it.
 */
void slot_read_signals(struct slot *slot)
{
    struct signalfd_siginfo info;

    while (read(event_get_fd(slot->signal_event), &info, sizeof(info)) ==
           sizeof(info)) {
        handle_signal(slot, (int)info.ssi_signo, (pid_t)info.ssi_pid);
        slot->must_reap |= info.ssi_signo == SIGCHLD;
    }
    if (slot->must_reap)
        event_active(slot->signal_event, EV_READ, 0);
}

static void signal_cb(evutil_socket_t fd, short events, void *arg)
{
    struct slot *slot = arg;

    slot_read_signals(slot);
    slot->must_reap = false;
    child_reap(&slot->child);
    slot_advance(slot);
}

static bool all_jobs_superseded(const struct slot *slot)
{
    for (const struct slot_job *job = slot->jobs; job; job = job->next)
        if (!job->superseded)
            return false;
    return slot->jobs != NULL;
}

void slot_advance(struct slot *slot)
{
    bool ending = slot->queue_finished || slot->stop_signal;

    if (all_jobs_superseded(slot) && !slot->stop_signal) {
        slot->stopped_child = true;
        child_stop(&slot->child);
    }
    while (ending && slot->waiting_loops)
        iterator_api_hand_out(slot, NULL);
    /*
     * After a stop signal we do not wait for leftover processes. The keeper
     * ends them, with the usual grace period.
     */
    if (ending &&
        (!slot->child.pid || (slot->stop_signal && slot->child.exited)))
        event_base_loopbreak(slot->base);

    int wanted = !slot->child.pid      ? 1
                 : slot->stopped_child ? 0
                                       : slot->waiting_count;
    for (; !ending && !slot->failed_whole_run && slot->requested < wanted;
         slot->requested++)
        call_send(&slot->launcher, CALL_SHARD_WANT, 0, NULL, 0);
}

void slot_begin_shard(struct slot *slot, int shard, int failures,
                      const char *item)
{
    struct slot_job *job = slot_job_begin(slot, shard, failures, item);

    slot->requested--;
    if (!job)
        return;
    idle_monitor_restart(&slot->idle_monitor);
    if (!slot->stop_signal && !slot->child.pid && !slot->failed_whole_run)
        slot_command_start(slot, job);
    else if (!slot->stop_signal && slot->waiting_loops && !slot->stopped_child)
        iterator_api_hand_out(slot, job);
    else
        slot_job_give_back(slot, job);
}

static void launcher_readable_cb(evutil_socket_t fd, short events, void *arg)
{
    struct slot *slot = arg;
    struct call_header header;
    struct slot_command command;
    char *body;

    /* The launcher has gone, and the keeper is about to kill us. */
    if (call_receive(&slot->launcher, &header, &body) < 0 ||
        header.kind != CALL_ANSWER || header.length < sizeof(command))
        _exit(EXIT_NO_RUN);
    memcpy(&command, body, sizeof(command));
    slot->queue_finished |= command.op == SHARD_OVER;
    for (struct slot_job *job = slot->jobs; job; job = job->next)
        job->superseded |=
            slot->queue_finished ||
            (command.op == SHARD_CANCEL && job->shard == header.number);
    if (command.op == SLOT_PROGRESS)
        idle_monitor_restart(&slot->idle_monitor);
    if (command.op == SHARD_GRANT)
        slot_lock_then_begin(slot, (int)header.number, command.failures,
                             body + sizeof(command));
    free(body);
    slot_advance(slot);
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
    /* After a failure elsewhere, workers are always stopped with SIGTERM. */
    sigaddset(&slot->stop_signals, SIGTERM);
    return parse_int(argv[SLOT_CHECKPOINT_SIGNAL], 0, NSIG,
                     &slot->checkpoint_signal);
}

static void serve(struct slot *slot)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    slot->base = xcheck(event_base_new());
    slot_command_open(slot);
    slot_lock_open(slot);
    slot_jobs_open(slot);
    iterator_api_open(slot);

    int signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    struct event *launcher_readable = fd_event_readable(
        slot->base, slot->launcher.fd, launcher_readable_cb, slot);
    slot->signal_event =
        fd_event_readable(slot->base, signals, signal_cb, slot);
    slot_advance(slot);
    event_base_dispatch(slot->base);

    slot_jobs_close(slot);
    slot_lock_close(slot);
    event_free(launcher_readable);
    event_free(slot->signal_event);
    iterator_api_close(slot);
    slot_command_close(slot);
    event_base_free(slot->base);
}

static int exit_by_signal(int number)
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

    if (!read_arguments(&slot, argv) || call_connect(&slot.launcher) < 0) {
        log_error("a shard slot cannot reach its launcher");
        log_flush(LOG_EXIT_TIMEOUT_MS);
        return EXIT_NO_RUN;
    }
    prctl(PR_SET_NAME, SLOT_NAME);
    serve(&slot);
    if (slot.queue_finished && slot.folder)
        results_remove_stale_staging(slot.folder);
    log_flush(LOG_EXIT_TIMEOUT_MS);
    if (!slot.queue_finished)
        return exit_by_signal(slot.stop_signal);
    return WIFSIGNALED(slot.status) ? exit_by_signal(WTERMSIG(slot.status))
                                    : WEXITSTATUS(slot.status);
}
