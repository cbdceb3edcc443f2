/*
 * The keeper's loop. It decides whether a signal must still be sent to the
 * workers, and when to kill them: once the grace after a stop is over, once the
 * lease has ended, or at once if the launcher dies (but see term_before_kill).
 *
 * Invariant: unless it is released, the keeper exits only when it has no child
 * left, or has reported those that survive KILL as stuck.
 *
 * For example, scancel sends TERM to every process of the job. The launcher
 * then sends KEEPER_STOP with TERM. The keeper has received TERM itself, so it
 * sends no second one, which could interrupt a worker that is saving. It only
 * starts the grace.
 *
 * The keeper is forked from a process with threads, so it uses poll and never
 * logs.
 */
#include "launcher/keeper/keeper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/common/command.h"
#include "launcher/keeper/apptainer_signal.h"
#include "launcher/keeper/group_guard.h"
#include "src/util/clock.h"
#include "src/util/fd.h"
#include "src/util/file.h"
#include "src/util/proc.h"
#include "src/util/xalloc.h"

#define SIGNAL_SEEN_VALID_MS 5000
#define KILL_REPEAT_MS 50
/* Tearing down a large GPU process can take several seconds. */
#define KILL_TIMEOUT_MS 10000
#define SLEEP_MAX_MS 250

struct keeper_worker {
    pid_t pid;
    bool alive;
    bool signalled; /* its group has had the stop signal */
    struct group_guard guard;
};

struct keeper {
    const struct keeper_job *job;
    struct keeper_worker *workers;
    int alive;
    int socket, signals;
    int64_t signal_seen_ms[NSIG];      /* when we got it, or 0 */
    int64_t forward_deadline_ms[NSIG]; /* 0 unless one is waiting */

    int stop_signal;
    int64_t stop_deadline_ms;
    bool stop_delivered;
    bool stop_signal_seen;
    bool leftovers_signalled;
    int64_t kill_deadline_ms;
    int64_t give_up_ms; /* NEVER until the killing begins */
    int64_t lease_deadline_ms;

    int64_t read_ms; /* the last reading of the clock */
    int sleep_ms;    /* how long it has meant to sleep since then */

    bool paused;
    /* The launcher has closed the socket, or has died. */
    bool orphaned;
};

static void send_event(const struct keeper *keeper, struct keeper_event event)
{
    event.at_ms = clock_now_ms();
    send(keeper->socket, &event, sizeof(event), MSG_NOSIGNAL);
}

/* A new worker may not have made its group yet. */
static void signal_group(pid_t worker, int signal)
{
    if (kill(-worker, signal) < 0)
        kill(worker, signal);
}

static void signal_groups(struct keeper *keeper, int signal)
{
    for (int i = 0; i < keeper->job->count; i++)
        if (keeper->workers[i].alive)
            signal_group(keeper->workers[i].pid, signal);
}

static int worker_of(const struct keeper *keeper, pid_t pid)
{
    for (int i = 0; i < keeper->job->count; i++)
        if (keeper->workers[i].pid == pid)
            return i;
    return -1;
}

static void note_exit(struct keeper *keeper, int index, int status)
{
    keeper->workers[index].alive = false;
    keeper->alive--;
    send_event(keeper, (struct keeper_event){
                           KEEPER_EXITED, index, keeper->workers[index].pid,
                           .wait_status = status,
                           .after_stop = keeper->stop_signal != 0,
                           .killed = keeper->give_up_ms != NEVER});
}

/* Returns whether any child is left. */
static bool reap(struct keeper *keeper)
{
    int status;
    pid_t pid;

    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        int index = worker_of(keeper, pid);

        if (index >= 0 && keeper->workers[index].alive)
            note_exit(keeper, index, status);
    }
    return pid == 0;
}

static void read_signals(struct keeper *keeper)
{
    struct signalfd_siginfo info;

    while (read(keeper->signals, &info, sizeof(info)) == sizeof(info))
        keeper->signal_seen_ms[info.ssi_signo] = clock_now_ms();
}

/*
 * Whether the keeper has lately got this signal itself. Each one that it got
 * cancels only one that the launcher asks for.
 */
static bool consume_seen_signal(struct keeper *keeper, int signal,
                                int64_t now_ms)
{
    int64_t seen_ms = keeper->signal_seen_ms[signal];

    keeper->signal_seen_ms[signal] = 0;
    return seen_ms && now_ms - seen_ms <= SIGNAL_SEEN_VALID_MS;
}

static void forward(struct keeper *keeper, int signal, int64_t now_ms,
                    bool at_once)
{
    if (!keeper->forward_deadline_ms[signal])
        return;
    if (!consume_seen_signal(keeper, signal, now_ms)) {
        if (!at_once && now_ms < keeper->forward_deadline_ms[signal])
            return;
        for (int i = 0; i < keeper->job->count; i++)
            if (keeper->workers[i].alive)
                kill(keeper->workers[i].pid, signal);
    }
    keeper->forward_deadline_ms[signal] = 0;
}

static void deliver_stop(struct keeper *keeper, int64_t now_ms)
{
    keeper->stop_signal_seen =
        consume_seen_signal(keeper, keeper->stop_signal, now_ms);
    if (!keeper->stop_signal_seen && now_ms < keeper->stop_deadline_ms)
        return;
    keeper->stop_delivered = true;
    keeper->kill_deadline_ms =
        MIN(keeper->kill_deadline_ms, now_ms + keeper->job->grace_ms);
    if (keeper->stop_signal_seen)
        return;
    for (int i = 0; i < keeper->job->count; i++) {
        struct keeper_worker *worker = &keeper->workers[i];

        worker->signalled = worker->alive;
        if (worker->alive &&
            !apptainer_signal_group(worker->pid, keeper->stop_signal))
            signal_group(worker->pid, keeper->stop_signal);
    }
    signal_groups(keeper, SIGCONT);
}

/* A child that is already saving its work must not get a second signal. */
static bool is_handling_stop(const struct keeper *keeper,
                             const struct proc *process)
{
    int leader = worker_of(keeper, process->group);
    bool has_had_it = keeper->stop_signal_seen ||
                      (leader >= 0 && keeper->workers[leader].signalled);

    return has_had_it && (keeper->stop_signal == SIGTERM ||
                          proc_has_handler(process, keeper->stop_signal));
}

/* Signals every descendant, including those outside the workers' groups. */
static void signal_leftovers(struct keeper *keeper, int signal)
{
    struct proc_list found;

    if (!proc_list_descendants(&found))
        for (int i = 0; i < keeper->job->count; i++)
            if (keeper->workers[i].pid > 0)
                kill(-keeper->workers[i].pid, signal);
    for (size_t i = 0; i < found.count; i++)
        if (signal == SIGKILL || !is_handling_stop(keeper, &found.items[i]))
            kill(found.items[i].pid, signal);
    free(found.items);
}

__attribute__((noreturn)) static void finish(struct keeper *keeper)
{
    for (int i = 0; i < keeper->job->count; i++)
        group_guard_disarm(&keeper->workers[i].guard);
    if (keeper->orphaned && keeper->job->temporary_folder)
        dir_remove(keeper->job->temporary_folder);
    send_event(keeper, (struct keeper_event){.kind = KEEPER_DONE});
    _exit(EXIT_SUCCESS);
}

__attribute__((noreturn)) static void give_up(struct keeper *keeper)
{
    struct proc_list found;

    if (!proc_list_descendants(&found))
        send_event(keeper, (struct keeper_event){KEEPER_STUCK, .worker = -1});
    for (size_t i = 0; i < found.count; i++) {
        pid_t pid = found.items[i].pid;
        struct keeper_event event = {KEEPER_STUCK, worker_of(keeper, pid),
                                     .pid = pid};

        memcpy(event.name, found.items[i].name, sizeof(event.name));
        send_event(keeper, event);
    }
    for (int i = 0; i < keeper->job->count; i++)
        if (keeper->workers[i].alive)
            note_exit(keeper, i, W_EXITCODE(0, SIGKILL));
    finish(keeper);
}

/* Returns the time at which it must be called again. */
static int64_t advance_stop(struct keeper *keeper, int64_t now_ms)
{
    if (!keeper->stop_delivered)
        deliver_stop(keeper, now_ms);
    if (now_ms >= keeper->give_up_ms)
        give_up(keeper);
    if (now_ms >= keeper->kill_deadline_ms) {
        keeper->give_up_ms = MIN(keeper->give_up_ms, now_ms + KILL_TIMEOUT_MS);
        signal_groups(keeper, SIGKILL);
        signal_leftovers(keeper, SIGKILL);
        return now_ms + KILL_REPEAT_MS;
    }
    if (!keeper->stop_delivered)
        return keeper->stop_deadline_ms;
    if (keeper->alive == 0 && !keeper->leftovers_signalled) {
        keeper->leftovers_signalled = true;
        signal_leftovers(keeper, SIGTERM);
    }
    return keeper->kill_deadline_ms;
}

/*
 * Reads the clock, and moves the grace and the lease on by any time that the
 * keeper was suspended. A suspension can fall between any two readings, since a
 * worker's own stop wakes the keeper.
 */
static int64_t read_clock(struct keeper *keeper)
{
    int64_t now_ms = clock_now_ms();
    int64_t late_ms = now_ms - keeper->read_ms - keeper->sleep_ms;

    if (late_ms > SLEEP_MAX_MS && keeper->kill_deadline_ms != NEVER)
        keeper->kill_deadline_ms += late_ms;
    if (late_ms > SLEEP_MAX_MS && keeper->lease_deadline_ms != NEVER)
        keeper->lease_deadline_ms += late_ms + keeper->sleep_ms;
    keeper->read_ms = now_ms;
    keeper->sleep_ms = 0;
    return now_ms;
}

static void handle_command(struct keeper *keeper,
                           const struct keeper_command *command)
{
    int64_t now_ms = read_clock(keeper);

    switch (command->kind) {
    case KEEPER_FORWARD:
        forward(keeper, command->signal, now_ms, true);
        keeper->forward_deadline_ms[command->signal] =
            now_ms + command->window_ms;
        break;
    case KEEPER_PAUSE:
        /* We send STOP, as a group in a session of its own ignores TSTP. */
        signal_groups(keeper, SIGSTOP);
        keeper->paused = true;
        keeper->lease_deadline_ms = NEVER;
        break;
    case KEEPER_LEASE:
        /* A paused launcher is about to be stopped, and could not renew it. */
        if (!keeper->paused)
            keeper->lease_deadline_ms = now_ms + command->lease_ms;
        break;
    case KEEPER_RESUME:
        keeper->paused = false;
        signal_groups(keeper, SIGCONT);
        break;
    case KEEPER_STOP:
        if (!keeper->stop_signal) {
            keeper->stop_signal = command->signal;
            keeper->stop_deadline_ms = now_ms + command->window_ms;
        }
        break;
    case KEEPER_KILL:
        keeper->stop_signal = SIGKILL;
        keeper->stop_delivered = true;
        keeper->kill_deadline_ms = now_ms;
        break;
    case KEEPER_RELEASE:
        finish(keeper);
    }
}

static void read_commands(struct keeper *keeper)
{
    struct keeper_command command;
    ssize_t got;

    while ((got = recv(keeper->socket, &command, sizeof(command),
                       MSG_DONTWAIT)) > 0)
        handle_command(keeper, &command);
    if (got == 0 || errno != EAGAIN) {
        keeper->orphaned = true;
        handle_command(keeper, &(struct keeper_command){
                                   keeper->job->term_before_kill ? KEEPER_STOP
                                                                 : KEEPER_KILL,
                                   .signal = SIGTERM});
    }
}

static void wait_until(struct keeper *keeper, int64_t deadline_ms)
{
    struct pollfd sources[] = {{.fd = keeper->signals, .events = POLLIN},
                               {.fd = keeper->socket, .events = POLLIN}};
    int sleep_ms =
        (int)MAX(MIN(deadline_ms - read_clock(keeper), SLEEP_MAX_MS), 0);

    keeper->sleep_ms = sleep_ms;
    poll(sources, keeper->orphaned ? 1 : 2,
         deadline_ms == NEVER ? -1 : sleep_ms);
}

__attribute__((noreturn)) static void event_loop(struct keeper *keeper)
{
    for (;;) {
        int64_t deadline_ms = NEVER;

        /*
         * Exits are read before commands, so that a worker which had already
         * exited does not count as stopped by us.
         */
        read_signals(keeper);
        bool has_children = reap(keeper);
        if (!keeper->orphaned)
            read_commands(keeper);

        int64_t now_ms = read_clock(keeper);
        if (now_ms >= keeper->lease_deadline_ms)
            handle_command(keeper,
                           &(struct keeper_command){.kind = KEEPER_KILL});
        else
            deadline_ms = keeper->lease_deadline_ms;
        for (int signal = 1; signal < NSIG; signal++) {
            forward(keeper, signal, now_ms, false);
            if (keeper->forward_deadline_ms[signal])
                deadline_ms =
                    MIN(deadline_ms, keeper->forward_deadline_ms[signal]);
        }
        if (keeper->stop_signal && !has_children)
            finish(keeper);
        if (keeper->stop_signal) {
            int64_t stop_ms = advance_stop(keeper, now_ms);

            deadline_ms = MIN(deadline_ms, stop_ms);
        }
        wait_until(keeper, deadline_ms);
    }
}

static void add_worker(struct keeper *keeper, int index, pid_t pid)
{
    keeper->workers[index] =
        (struct keeper_worker){MAX(pid, -1), .alive = true};
    keeper->alive++;
    if (pid > 0) {
        group_guard_arm(&keeper->workers[index].guard, pid);
        send_event(keeper,
                   (struct keeper_event){KEEPER_STARTED, index, .pid = pid});
        return;
    }
    send_event(keeper, (struct keeper_event){KEEPER_CANNOT_START, index,
                                             .start_error = -pid});
    note_exit(keeper, index, W_EXITCODE(command_failure_code(-pid), 0));
}

void keeper_supervise(const struct keeper_job *job, int socket,
                      const pid_t *pids)
{
    struct keeper keeper = {.job = job,
                            .socket = socket,
                            .kill_deadline_ms = NEVER,
                            .give_up_ms = NEVER,
                            .lease_deadline_ms = NEVER};
    sigset_t all;

    fd_close_except(&socket, 1);
    /* A signal from before this point may have missed some workers. */
    sigfillset(&all);
    keeper.signals = signalfd(-1, &all, SFD_NONBLOCK);
    read_signals(&keeper);
    memset(keeper.signal_seen_ms, 0, sizeof(keeper.signal_seen_ms));

    keeper.workers = xcalloc(job->count + 1, sizeof(struct keeper_worker));
    for (int i = 0; i < job->count; i++)
        add_worker(&keeper, i, pids[i]);
    event_loop(&keeper);
}
