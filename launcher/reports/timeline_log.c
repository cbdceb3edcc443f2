#include "launcher/reports/timeline_log.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "src/output/sink.h"
#include "src/util/background.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"
#include "src/wire/json_text.h"

#define FORMAT_VERSION 1
#define LINE_MAX_BYTES (128 << 10)
#define CLOSE_TIMEOUT_MS 2000

struct timeline_log {
    const struct node_context *node;
    char *folder;
    int ends[2]; /* a socket pair, which queues only whole lines */
    pthread_t writer;
};

static void *write_lines(void *arg)
{
    static atomic_bool warned;
    const struct timeline_log *timeline = arg;
    char *line = xcalloc(LINE_MAX_BYTES, 1);
    struct sink *sink = sink_open(timeline->folder, "events.jsonl", &warned);
    off_t whole = 0;

    for (ssize_t got;
         (got = read(timeline->ends[1], line, LINE_MAX_BYTES)) > 0;) {
        if (sink_write(sink, line, got))
            whole += got;
        /* Half a line would spoil the next one, once there is room again. */
        else if (ftruncate(sink_fd(sink), whole) < 0)
            whole = lseek(sink_fd(sink), 0, SEEK_END);
    }
    sink_close(sink);
    free(line);
    shutdown(timeline->ends[1], SHUT_WR);
    return NULL;
}

static void timeline_log_free(struct timeline_log *timeline)
{
    close(timeline->ends[0]);
    close(timeline->ends[1]);
    free(timeline->folder);
    free(timeline);
}

struct timeline_log *timeline_log_open(const struct node_context *node,
                                       const char *log_folder)
{
    if (!log_folder || !plan_text(node->plan, OPT_LOG_DIR))
        return NULL;

    struct timeline_log *timeline = xcalloc(1, sizeof(*timeline));
    *timeline =
        (struct timeline_log){node, xstrdup(log_folder), .ends = {-1, -1}};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, timeline->ends) ==
            0 &&
        thread_start(&timeline->writer, write_lines, timeline) == 0)
        return timeline;
    log_warning("cannot keep events.jsonl: out of descriptors or threads");
    timeline_log_free(timeline);
    return NULL;
}

/*
 * The writer may be stuck on a file system, so we join it only once it has hung
 * up. Before glibc 2.31, a timed join could only follow the wall clock.
 */
void timeline_log_close(struct timeline_log *timeline)
{
    if (!timeline)
        return;

    struct pollfd hang_up = {timeline->ends[0], .events = POLLIN};
    shutdown(timeline->ends[0], SHUT_WR);
    if (TEMP_FAILURE_RETRY(poll(&hang_up, 1, CLOSE_TIMEOUT_MS)) == 1) {
        pthread_join(timeline->writer, NULL);
        timeline_log_free(timeline);
    }
}

void timeline_log_write(struct timeline_log *timeline, const char *event,
                        int attempt, json_t *details)
{
    struct timespec now;

    if (!timeline)
        return;
    clock_gettime(CLOCK_REALTIME, &now);

    json_t *record = xcheck(json_pack(
        "{si sf ss so so si}", "version", FORMAT_VERSION, "time",
        (double)now.tv_sec + (double)now.tv_nsec / 1e9, "event", event,
        "run_id", json_text(plan_text(timeline->node->plan, OPT_RDZV_ID)),
        "node", json_text(timeline->node->name), "attempt", attempt));
    json_object_update(record, details);

    char *text = xcheck(json_dumps(record, JSON_REAL_PRECISION(14)));
    char *line = xasprintf("%s\n", text);
    if (strlen(line) <= LINE_MAX_BYTES)
        send(timeline->ends[0], line, strlen(line),
             MSG_DONTWAIT | MSG_NOSIGNAL);
    free(line);
    free(text);
    json_decref(record);
}
