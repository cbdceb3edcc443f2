#include "util/background.h"

#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "util/xalloc.h"

struct job {
    background_f work;
    background_f done;
    void *arg;
    pthread_t thread;
    int finished_fd; /* -1 if the work ran in the loop */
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
    struct job *job = arg;

    job->work(job->arg);
    eventfd_write(job->finished_fd, 1);
    return NULL;
}

static void finished_cb(evutil_socket_t fd, short events, void *arg)
{
    struct job *job = arg;

    if (job->finished_fd >= 0) {
        pthread_join(job->thread, NULL);
        close(job->finished_fd);
    }
    job->done(job->arg);
    free(job);
}

void background_run(struct event_base *base, background_f work,
                    background_f done, void *arg)
{
    struct job *job = xcalloc(1, sizeof(*job));

    *job = (struct job){.work = work, .done = done, .arg = arg};
    job->finished_fd = eventfd(0, EFD_CLOEXEC);
    if (job->finished_fd >= 0 &&
        thread_start(&job->thread, job_thread, job) == 0) {
        event_base_once(base, job->finished_fd, EV_READ, finished_cb, job,
                        NULL);
        return;
    }
    /* Out of threads or descriptors: a pause is better than a dead job. */
    if (job->finished_fd >= 0)
        close(job->finished_fd);
    job->finished_fd = -1;
    work(arg);
    event_base_once(base, -1, EV_TIMEOUT, finished_cb, job, NULL);
}
