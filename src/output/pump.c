#include "output/pump.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utlist.h>

#include "util/background.h"
#include "util/xalloc.h"

#define CHUNK_BYTES 65536 /* what a pipe holds */
#define BUSY_BYTES (CHUNK_BYTES / 2)
#define GATHER_MS 2

struct pump {
    struct capture *captures;
    struct pollfd *watched; /* the stop request, then each capture */
    size_t watched_count;
    int stop_fd;
    pthread_t thread;
    char chunk[CHUNK_BYTES];
};

static void end_tee(struct capture *capture)
{
    tee_destroy(capture->tee);
    capture->tee = NULL;
}

/* Returns how many bytes were passed on. */
static size_t pass_chunk(struct pump *pump, struct capture *capture)
{
    ssize_t got = read(capture->pipe_fd, pump->chunk, sizeof(pump->chunk));

    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (got <= 0) {
        close(capture->pipe_fd);
        capture->pipe_fd = -1;
        end_tee(capture);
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
        if ((watch->revents || (try_all && capture->pipe_fd >= 0)) &&
            pass_chunk(pump, capture) >= BUSY_BYTES)
            busy = true;
        watch->fd = capture->pipe_fd;
    }
    return busy;
}

/* Stops at what is there now, since a worker's child may write for ever. */
static void pass_rest(struct pump *pump, struct capture *capture)
{
    int waiting = 0;

    ioctl(capture->pipe_fd, FIONREAD, &waiting);
    /* One read more than that finds the pipe's end, if it has one. */
    while (waiting >= 0) {
        size_t passed = pass_chunk(pump, capture);

        if (passed == 0)
            break;
        waiting -= (int)passed;
    }
    end_tee(capture);
}

static void *pump_thread(void *arg)
{
    struct pump *pump = arg;
    struct pollfd *stop = &pump->watched[0];
    struct capture *capture;

    while (!stop->revents) {
        /* poll refuses more descriptors than the process may now open. */
        bool blind = poll(pump->watched, pump->watched_count, -1) < 0;

        /* Waking for every line would cost far more than the line does. */
        if (!pass_ready(pump, blind))
            poll(stop, 1, GATHER_MS);
    }
    LL_FOREACH (pump->captures, capture) {
        if (capture->pipe_fd >= 0)
            pass_rest(pump, capture);
    }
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
    close(pump->stop_fd);
    free(pump->watched);
    free(pump);
}

struct pump *pump_start(struct capture *captures)
{
    int stop_fd = eventfd(0, EFD_CLOEXEC);
    struct capture *capture;

    if (stop_fd < 0)
        return NULL;

    struct pump *pump = xcalloc(1, sizeof(*pump));
    pump->captures = captures;
    pump->stop_fd = stop_fd;
    watch(pump, stop_fd);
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

void pump_stop(struct pump *pump)
{
    if (!pump)
        return;
    eventfd_write(pump->stop_fd, 1);
    pthread_join(pump->thread, NULL);
    pump_free(pump);
}
