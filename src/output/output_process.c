/*
 * The output process sends the launcher two ints over a socket: first the errno
 * of its start, and later whether any pipe still has a writer. It catches up
 * when the launcher's end of the socket is shut, which also happens if the
 * launcher is killed.
 */
#include "src/output/output_process.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/util/fd.h"
#include "src/util/log.h"
#include "src/util/process_name.h"
#include "src/util/xalloc.h"

/* The name lacks "rankrun", so that "pkill rankrun" loses no output. */
#define PROCESS_NAME "rr-output"

struct output_process {
    pid_t pid;
    int socket;
};

static void send_number(int socket, int number)
{
    send(socket, &number, sizeof(number), MSG_NOSIGNAL);
}

static bool receive_number(int socket, int *number)
{
    return TEMP_FAILURE_RETRY(recv(socket, number, sizeof(*number), 0)) ==
           sizeof(*number);
}

static void close_other_descriptors(const struct output_process_job *job,
                                    int socket)
{
    int *keep = xcalloc(job->descriptor_count + 1, sizeof(*keep));

    memcpy(keep, job->descriptors, job->descriptor_count * sizeof(*keep));
    keep[job->descriptor_count] = socket;
    fd_close_except(keep, job->descriptor_count + 1);
    close(STDIN_FILENO);
    free(keep);
}

static _Noreturn void run_job(const struct output_process_job *job, int socket)
{
    int unused;

    /*
     * We leave the launcher's process group, so that signals to that group miss
     * us. We stay in its session, because the launcher tells us from the
     * workers, which it may kill, by their sessions.
     */
    setpgid(0, 0);
    process_name_set(PROCESS_NAME, job->argv);
    log_reset_after_fork();
    close_other_descriptors(job, socket);

    int reason = job->start(job->arg) < 0 ? errno : 0;
    send_number(socket, reason);
    if (reason)
        _exit(EXIT_FAILURE);
    receive_number(socket, &unused);
    send_number(socket, job->catch_up(job->arg));
    job->finish(job->arg);
    _exit(EXIT_SUCCESS);
}

/* Signals stay blocked in the child: workers may print after a SIGTERM. */
static pid_t fork_job(const struct output_process_job *job, int socket)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        run_job(job, socket);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

struct output_process *
output_process_start(const struct output_process_job *job)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;

    pid_t pid = fork_job(job, ends[1]);
    int reason = pid < 0 ? errno : ESRCH;
    close(ends[1]);
    if (pid < 0 || !receive_number(ends[0], &reason) || reason) {
        close(ends[0]);
        errno = reason;
        return NULL;
    }

    struct output_process *process = xcalloc(1, sizeof(*process));
    *process = (struct output_process){pid, ends[0]};
    return process;
}

void output_process_release(struct output_process *process)
{
    int has_writers = 0;

    if (!process)
        return;
    shutdown(process->socket, SHUT_WR);
    if (!receive_number(process->socket, &has_writers))
        log_warning("%s, which passes on the workers' output, was killed, so "
                    "what they wrote after that is lost",
                    PROCESS_NAME);
    if (!has_writers)
        waitpid(process->pid, NULL, 0);
    close(process->socket);
    free(process);
}
