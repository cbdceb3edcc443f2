#include "src/util/background.h"

#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "src/util/xalloc.h"

#define POLL_INTERVAL_US 10000

struct background_job {
    struct event_base *base;
    background_f work;
    background_f done;
    void *arg;
    pthread_t thread;
    int finished_fd; /* may be -1 */
};

int thread_start(pthread_t *thread, void *(*body)(void *), void *arg)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(thread, NULL, body, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

static void *job_thread(void *arg)
{
    struct background_job *job = arg;

    job->work(job->arg);
    if (job->finished_fd >= 0)
        eventfd_write(job->finished_fd, 1);
    return NULL;
}

static void finish(struct background_job *job)
{
    if (job->finished_fd >= 0)
        close(job->finished_fd);
    job->done(job->arg);
    free(job);
}

static void finished_cb(evutil_socket_t fd, short events, void *arg)
{
    struct background_job *job = arg;

    pthread_join(job->thread, NULL);
    finish(job);
}

/* Polls for the thread's end, when no descriptor was free for an eventfd. */
static void poll_cb(evutil_socket_t fd, short events, void *arg)
{
    struct background_job *job = arg;

    if (pthread_tryjoin_np(job->thread, NULL) == 0)
        finish(job);
    else
        event_base_once(job->base, -1, EV_TIMEOUT, poll_cb, job,
                        &(struct timeval){.tv_usec = POLL_INTERVAL_US});
}

static void work_here_cb(evutil_socket_t fd, short events, void *arg)
{
    job_thread(arg);
    finish(arg);
}

void background_run(struct event_base *base, background_f work,
                    background_f done, void *arg)
{
    struct background_job *job = xcalloc(1, sizeof(*job));

    *job = (struct background_job){.base = base,
                                   .work = work,
                                   .done = done,
                                   .arg = arg,
                                   .finished_fd = eventfd(0, EFD_CLOEXEC)};
    /*
     * If no thread can be started, the work blocks the loop. That pause is
     * better than a failed job.
     */
    if (thread_start(&job->thread, job_thread, job) != 0)
        event_base_once(base, -1, EV_TIMEOUT, work_here_cb, job, NULL);
    else if (job->finished_fd < 0)
        event_base_once(base, -1, EV_TIMEOUT, poll_cb, job, NULL);
    else
        event_base_once(base, job->finished_fd, EV_READ, finished_cb, job,
                        NULL);
}
