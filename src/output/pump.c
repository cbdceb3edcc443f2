#include "src/output/pump.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utlist.h>

#include "src/util/background.h"
#include "src/util/xalloc.h"

#define CHUNK_BYTES 65536 /* what a pipe holds */
#define BUSY_BYTES (CHUNK_BYTES / 2)
#define BATCH_DELAY_MS 2

struct pump {
    struct capture *captures;
    struct pollfd *watched; /* request_fd, then each capture's pipe */
    size_t watched_count;
    int request_fd; /* readable once pump_catch_up has been called */
    sem_t caught_up;
    bool had_writers; /* at the moment when it had caught up */
    pthread_t thread;
    char chunk[CHUNK_BYTES];
};

void capture_close(struct capture *capture)
{
    if (capture->pipe_fd < 0)
        return;
    close(capture->pipe_fd);
    tee_destroy(capture->tee);
    sink_close(capture->file);
    *capture = (struct capture){.pipe_fd = -1, .next = capture->next};
}

/* Returns how many bytes were passed on. */
static size_t pass_chunk(struct pump *pump, struct capture *capture)
{
    ssize_t got = read(capture->pipe_fd, pump->chunk, sizeof(pump->chunk));

    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (got <= 0) {
        capture_close(capture);
        return 0;
    }
    sink_write(capture->file, pump->chunk, got);
    if (capture->tee) {
        tee_feed(capture->tee, pump->chunk, got);
        tee_flush(capture->tee);
    }
    return got;
}

/* Returns whether a pipe was close to making its writer wait. */
static bool pass_ready(struct pump *pump, bool try_all)
{
    struct pollfd *watch = pump->watched;
    struct capture *capture;
    bool busy = false;

    LL_FOREACH (pump->captures, capture) {
        watch++;
        if (capture->pipe_fd >= 0 && (watch->revents || try_all) &&
            pass_chunk(pump, capture) >= BUSY_BYTES)
            busy = true;
        watch->fd = capture->pipe_fd;
    }
    return busy;
}

/*
 * Passes on only what the pipe holds now, since a worker's child may go on
 * writing for ever.
 */
static void pass_rest(struct pump *pump, struct capture *capture)
{
    int waiting = 0;

    ioctl(capture->pipe_fd, FIONREAD, &waiting);
    /* We read once more than needed, to find out whether the pipe is at EOF. */
    while (waiting >= 0) {
        size_t passed = pass_chunk(pump, capture);

        if (passed == 0)
            break;
        waiting -= (int)passed;
    }
    tee_end_line(capture->tee);
}

static void wait_and_pass(struct pump *pump)
{
    /*
     * poll fails if it is given more descriptors than the process may now open.
     * We then try to read every pipe.
     */
    bool poll_failed = poll(pump->watched, pump->watched_count, -1) < 0;

    /*
     * Unless a pipe is filling up, let output collect for a moment. Waking for
     * every line would cost far more than copying it does.
     */
    if (!pass_ready(pump, poll_failed))
        poll(pump->watched, 1, BATCH_DELAY_MS);
}

static bool has_writers(const struct pump *pump)
{
    const struct capture *capture;

    LL_FOREACH (pump->captures, capture) {
        if (capture->pipe_fd >= 0)
            return true;
    }
    return false;
}

static void *pump_thread(void *arg)
{
    struct pump *pump = arg;
    struct pollfd *request = &pump->watched[0];
    struct capture *capture;

    while (!request->revents)
        wait_and_pass(pump);
    request->fd = -1;
    LL_FOREACH (pump->captures, capture) {
        if (capture->pipe_fd >= 0)
            pass_rest(pump, capture);
    }
    pump->had_writers = has_writers(pump);
    sem_post(&pump->caught_up);
    while (has_writers(pump))
        wait_and_pass(pump);
    return NULL;
}

static void watch(struct pump *pump, int fd)
{
    pump->watched = xreallocarray(pump->watched, pump->watched_count + 1,
                                  sizeof(*pump->watched));
    pump->watched[pump->watched_count++] =
        (struct pollfd){.fd = fd, .events = POLLIN};
}

static void pump_free(struct pump *pump)
{
    close(pump->request_fd);
    sem_destroy(&pump->caught_up);
    free(pump->watched);
    free(pump);
}

struct pump *pump_start(struct capture *captures)
{
    int request_fd = eventfd(0, EFD_CLOEXEC);
    struct capture *capture;

    if (request_fd < 0)
        return NULL;

    struct pump *pump = xcalloc(1, sizeof(*pump));
    pump->captures = captures;
    pump->request_fd = request_fd;
    sem_init(&pump->caught_up, 0, 0);
    watch(pump, request_fd);
    LL_FOREACH (captures, capture)
        watch(pump, capture->pipe_fd);

    int failure = thread_start(&pump->thread, pump_thread, pump);
    if (failure) {
        pump_free(pump);
        errno = failure;
        return NULL;
    }
    return pump;
}

bool pump_catch_up(struct pump *pump)
{
    eventfd_write(pump->request_fd, 1);
    TEMP_FAILURE_RETRY(sem_wait(&pump->caught_up));
    return pump->had_writers;
}

void pump_finish(struct pump *pump)
{
    pthread_join(pump->thread, NULL);
    pump_free(pump);
}
