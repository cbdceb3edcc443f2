/*
 * The two ways in which a process becomes a keeper, and the launcher's end of
 * the keeper's socket. The launcher forks a keeper, or else a preloader's child
 * becomes one by exec.
 */
#include "launcher/keeper/keeper.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launcher/keeper/spawn_workers.h"
#include "src/config/options.h"
#include "src/util/exit_codes.h"
#include "src/util/fd.h"
#include "src/util/file.h"
#include "src/util/parse.h"
#include "src/util/process_name.h"
#include "src/util/xalloc.h"

/* The launcher sends this to a keeper that it has not forked itself. */
struct keeper_config {
    int64_t grace_ms;
    char temporary_folder[PATH_MAX];
};

static void keep_only_our_descriptors(const struct keeper_job *job, int socket)
{
    int *keep = xcalloc((STREAM_COUNT + 1) * job->count + 1, sizeof(int));
    size_t count = 0;

    keep[count++] = socket;
    for (int i = 0; i < job->count; i++) {
        keep[count++] = job->workers[i].descriptor;
        for (int stream = 0; stream < STREAM_COUNT; stream++)
            keep[count++] = job->workers[i].streams[stream];
    }
    fd_close_except(keep, count);
    free(keep);
}

static void become_keeper(char *const *argv)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    process_name_set(KEEPER_NAME, argv);
}

/* The launcher has threads, so nothing here may log or use its event loop. */
__attribute__((noreturn)) static void
run_forked_keeper(const struct keeper_job *job, int socket)
{
    become_keeper(job->argv);
    keep_only_our_descriptors(job, socket);
    keeper_supervise(job, socket, keeper_spawn_workers(job, socket));
}

int keeper_start(const struct keeper_job *job, pid_t *pid)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    *pid = fork();
    if (*pid == 0)
        run_forked_keeper(job, ends[1]);

    int reason = errno;
    close(ends[1]);
    if (*pid > 0)
        return ends[0];
    close(ends[0]);
    errno = reason;
    return -1;
}

void keeper_send(int socket, struct keeper_command command)
{
    send(socket, &command, sizeof(command), MSG_NOSIGNAL | MSG_DONTWAIT);
}

enum keeper_read_result keeper_read(int socket, struct keeper_event *event)
{
    ssize_t got;

    /*
     * If the keeper exits with a command unread, ECONNRESET comes first, and
     * its last events can still be read after that.
     */
    do
        got = recv(socket, event, sizeof(*event), MSG_DONTWAIT);
    while (got < 0 && errno == ECONNRESET);
    if (got == sizeof(*event))
        return KEEPER_READ_EVENT;
    return got < 0 && errno == EAGAIN ? KEEPER_READ_NOTHING
                                      : KEEPER_READ_CLOSED;
}

int keeper_adopt(int argc, char **argv)
{
    struct keeper_event ready = {.kind = KEEPER_READY};
    struct keeper_job job = {.count = argc - 3};
    pid_t pids[MAX_WORKERS_PER_NODE];
    struct keeper_config config;
    int socket, gate;

    if (job.count < 1 || job.count > MAX_WORKERS_PER_NODE ||
        !parse_int(argv[1], 0, INT_MAX, &socket) ||
        !parse_int(argv[2], 0, INT_MAX, &gate))
        return EXIT_USAGE;
    for (int i = 0; i < job.count; i++)
        if (!parse_int(argv[3 + i], 2, INT_MAX, &pids[i]))
            return EXIT_USAGE;
    become_keeper(argv);
    if (send(socket, &ready, sizeof(ready), MSG_NOSIGNAL) < 0 ||
        recv(socket, &config, sizeof(config), 0) != sizeof(config))
        return EXIT_FAILURE;
    job.grace_ms = config.grace_ms;
    if (*config.temporary_folder)
        job.temporary_folder = config.temporary_folder;
    /* Each worker waits at the gate for one byte, whatever its value. */
    file_write_all(gate, pids, job.count);
    keeper_supervise(&job, socket, pids);
}

bool keeper_accept(int socket, const struct keeper_job *job)
{
    struct keeper_config config = {.grace_ms = job->grace_ms};
    struct keeper_event event;

    if (job->temporary_folder)
        snprintf(config.temporary_folder, PATH_MAX, "%s",
                 job->temporary_folder);
    return keeper_read(socket, &event) == KEEPER_READ_EVENT &&
           event.kind == KEEPER_READY &&
           send(socket, &config, sizeof(config), MSG_NOSIGNAL | MSG_DONTWAIT) >
               0;
}
