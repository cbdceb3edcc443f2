/*
 * vfork saves a fifth of a short run, but holds its caller until the exec is
 * over, which on a dead file server is never. So a thread makes the calls, and
 * if that takes long the keeper forks the remaining workers itself.
 */
#include "launcher/keeper/spawn_workers.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launcher/common/command.h"
#include "src/util/xalloc.h"

#define VFORK_TIMEOUT_MS 1000

/* This is never freed, as the thread may wake at any time. */
struct spawner {
    const struct keeper_job *job;
    pid_t keeper;
    int socket;
    int finished; /* an eventfd, as sem_timedwait follows the wall clock */
    atomic_int next;
    _Atomic pid_t pids[];
};

__attribute__((noreturn)) static void become_worker(struct spawner *spawner,
                                                    int index)
{
    struct keeper_event event = {KEEPER_CANNOT_START, .worker = index};

    spawner->pids[index] = getpid();
    event.start_error =
        spawn_become(&spawner->job->workers[index], spawner->keeper);
    send(spawner->socket, &event, sizeof(event), MSG_NOSIGNAL);
    _exit(command_failure_code(event.start_error));
}

static void vfork_worker(struct spawner *spawner, int index)
{
    /* NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    pid_t pid = vfork();

    if (pid == 0)
        become_worker(spawner, index);
    /* NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    spawner->pids[index] = pid > 0 ? pid : -errno;
}

static void fork_worker(struct spawner *spawner, int index)
{
    pid_t pid = fork();

    if (pid == 0)
        become_worker(spawner, index);
    spawner->pids[index] = pid > 0 ? pid : -errno;
}

static void *vfork_thread(void *arg)
{
    struct spawner *spawner = arg;

    for (int index; (index = spawner->next++) < spawner->job->count;)
        vfork_worker(spawner, index);
    eventfd_write(spawner->finished, 1);
    /*
     * The thread must not exit, since PR_SET_PDEATHSIG would then kill the
     * workers that it has started.
     */
    for (;;)
        pause();
    return NULL;
}

pid_t *keeper_spawn_workers(const struct keeper_job *job, int socket)
{
    struct spawner *spawner =
        xcalloc(1, sizeof(*spawner) + job->count * sizeof(*spawner->pids));
    pid_t *pids = xcalloc(job->count + 1, sizeof(*pids));
    pthread_t thread;

    spawner->job = job;
    spawner->keeper = getpid();
    spawner->socket = socket;
    spawner->finished = eventfd(0, EFD_CLOEXEC);
    spawn_reset_signal_actions();
    if (pthread_create(&thread, NULL, vfork_thread, spawner) == 0)
        poll(&(struct pollfd){.fd = spawner->finished, .events = POLLIN}, 1,
             VFORK_TIMEOUT_MS);
    for (int index; (index = spawner->next++) < job->count;)
        fork_worker(spawner, index);
    /* The thread's last child notes its pid before anything that can hang. */
    for (int i = 0; i < job->count; i++)
        while (!(pids[i] = spawner->pids[i]))
            sched_yield();
    return pids;
}
