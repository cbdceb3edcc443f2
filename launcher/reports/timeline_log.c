#include "launcher/reports/timeline_log.h"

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
#define CLOSE_PATIENCE_SECONDS 2

struct journal {
    const struct setup *setup;
    char *folder;
    int ends[2]; /* lines queue up between these, each whole or not at all */
    pthread_t scribe;
};

static void *write_lines(void *arg)
{
    static atomic_bool warned;
    const struct journal *journal = arg;
    char *line = xcalloc(LINE_MAX_BYTES, 1);
    struct sink *sink = sink_open(journal->folder, "events.jsonl", &warned);
    off_t whole = 0;

    for (ssize_t got;
         (got = read(journal->ends[1], line, LINE_MAX_BYTES)) > 0;) {
        if (sink_write(sink, line, got))
            whole += got;
        /* Half a line would spoil the next one, once there is room again. */
        else if (ftruncate(sink_fd(sink), whole) < 0)
            whole = lseek(sink_fd(sink), 0, SEEK_END);
    }
    sink_close(sink);
    free(line);
    return NULL;
}

static void journal_free(struct journal *journal)
{
    close(journal->ends[0]);
    close(journal->ends[1]);
    free(journal->folder);
    free(journal);
}

struct journal *journal_open(const struct setup *setup, const char *log_folder)
{
    if (!log_folder || !plan_text(setup->plan, OPT_LOG_DIR))
        return NULL;

    struct journal *journal = xcalloc(1, sizeof(*journal));
    *journal = (struct journal){setup, xstrdup(log_folder), .ends = {-1, -1}};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, journal->ends) ==
            0 &&
        thread_start(&journal->scribe, write_lines, journal) == 0)
        return journal;
    log_warning("cannot keep events.jsonl: out of descriptors or threads");
    journal_free(journal);
    return NULL;
}

void journal_close(struct journal *journal)
{
    struct timespec deadline;

    if (!journal)
        return;
    shutdown(journal->ends[0], SHUT_WR);
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += CLOSE_PATIENCE_SECONDS;
    if (pthread_clockjoin_np(journal->scribe, NULL, CLOCK_MONOTONIC,
                             &deadline) == 0)
        journal_free(journal);
}

void journal_write(struct journal *journal, const char *event, int attempt,
                   json_t *details)
{
    struct timespec now;

    if (!journal) {
        json_decref(details);
        return;
    }
    clock_gettime(CLOCK_REALTIME, &now);

    json_t *record = xcheck(json_pack(
        "{si sf ss so so si}", "version", FORMAT_VERSION, "time",
        (double)now.tv_sec + (double)now.tv_nsec / 1e9, "event", event,
        "run_id", json_text(plan_text(journal->setup->plan, OPT_RDZV_ID)),
        "node", json_text(journal->setup->node), "attempt", attempt));
    json_object_update(record, details);

    char *text = xcheck(json_dumps(record, JSON_REAL_PRECISION(14)));
    char *line = xasprintf("%s\n", text);
    if (strlen(line) <= LINE_MAX_BYTES)
        send(journal->ends[0], line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
    free(line);
    free(text);
    json_decref(record);
    json_decref(details);
}
