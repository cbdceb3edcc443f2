#include "src/output/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/util/file.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

#define QUEUE_BYTES 65536

struct sink {
    int fd; /* -1 if all output is discarded */
    bool owns_fd;
    char *name;
    atomic_bool *warned;
    size_t batch_bytes;
    char *queue;
    size_t queued;
};

struct sink *sink_borrow(int fd, const char *name, atomic_bool *warned)
{
    struct sink *sink = xcalloc(1, sizeof(*sink));
    struct stat status;
    bool is_pipe = fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);

    sink->fd = fd;
    sink->name = xstrdup(name);
    sink->warned = warned;
    /* A write to a pipe is atomic only up to PIPE_BUF bytes. */
    sink->batch_bytes = is_pipe ? PIPE_BUF : QUEUE_BYTES;
    return sink;
}

static void warn_once(struct sink *sink)
{
    if (!atomic_exchange(sink->warned, true))
        log_warning("cannot write to %s: %s; output is being lost, but the "
                    "job goes on",
                    sink->name, strerror(errno));
}

struct sink *sink_open(const char *folder, const char *name,
                       atomic_bool *warned)
{
    struct sink *sink = sink_borrow(-1, name, warned);

    if (!folder)
        return sink;
    free(sink->name);
    sink->name = xasprintf("%s/%s", folder, name);
    sink->fd = open(sink->name,
                    O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
    sink->owns_fd = sink->fd >= 0;
    if (sink->fd < 0)
        warn_once(sink);
    return sink;
}

void sink_close(struct sink *sink)
{
    if (!sink)
        return;
    sink_flush(sink);
    /* NFS may not report a full disk until the file is closed. */
    if (sink->owns_fd && close(sink->fd) < 0)
        warn_once(sink);
    free(sink->queue);
    free(sink->name);
    free(sink);
}

int sink_fd(const struct sink *sink)
{
    return sink->fd;
}

bool sink_write(struct sink *sink, const char *bytes, size_t length)
{
    if (sink->fd < 0)
        return false;
    /* We try even after a failure, since the disk may have room again. */
    if (file_write_all(sink->fd, bytes, length) == 0)
        return true;
    warn_once(sink);
    return false;
}

void sink_keep_together(struct sink *sink, size_t length)
{
    if (sink->queued + length > sink->batch_bytes)
        sink_flush(sink);
}

void sink_queue(struct sink *sink, const char *bytes, size_t length)
{
    if (sink->queued + length > QUEUE_BYTES)
        sink_flush(sink);
    if (length > QUEUE_BYTES) {
        sink_write(sink, bytes, length);
        return;
    }
    if (!sink->queue)
        sink->queue = xcalloc(QUEUE_BYTES, 1);
    memcpy(sink->queue + sink->queued, bytes, length);
    sink->queued += length;
}

void sink_flush(struct sink *sink)
{
    sink_write(sink, sink->queue, sink->queued);
    sink->queued = 0;
}
