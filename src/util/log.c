#include "src/util/log.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

#include "src/util/background.h"
#include "src/util/clock.h"
#include "src/util/file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* If nobody reads stderr and this many lines are waiting, we drop new ones. */
#define BACKLOG_MAX_LINES 10000

struct log_entry {
    char *text;
    struct log_entry *prev, *next;
};

static const char *program_name = "rankrun";
static enum log_level verbosity = LOG_NORMAL;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static struct log_entry *backlog;
static int backlog_lines;
static bool has_writer;
static struct strv *collected_warnings;

void log_setup(const char *program, enum log_level level)
{
    program_name = program;
    verbosity = level;
}

void log_reset_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    backlog = NULL;
    backlog_lines = 0;
    has_writer = false;
    collected_warnings = NULL;
}

void log_collect_warnings(struct strv *list)
{
    collected_warnings = list;
}

struct label log_time(void)
{
    struct label label = {""};
    time_t now = time(NULL);
    struct tm local;

    if (localtime_r(&now, &local))
        strftime(label.text, sizeof(label.text), " [%F %T]", &local);
    return label;
}

static void *writer_thread(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!backlog)
            pthread_cond_wait(&changed, &lock);

        struct log_entry *entry = backlog;
        pthread_mutex_unlock(&lock);
        file_write_all(STDERR_FILENO, entry->text, strlen(entry->text));
        pthread_mutex_lock(&lock);
        DL_DELETE(backlog, entry);
        backlog_lines--;
        free(entry->text);
        free(entry);
        pthread_cond_broadcast(&changed);
    }
    return NULL;
}

static bool start_writer(void)
{
    pthread_condattr_t attributes;
    pthread_t writer;

    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&changed, &attributes);
    return thread_start(&writer, writer_thread, NULL) == 0;
}

void log_verbatim(const char *lines)
{
    pthread_mutex_lock(&lock);
    has_writer = has_writer || start_writer();
    if (!has_writer) {
        file_write_all(STDERR_FILENO, lines, strlen(lines));
    } else if (backlog_lines < BACKLOG_MAX_LINES) {
        struct log_entry *entry = xcalloc(1, sizeof(*entry));

        entry->text = xstrdup(lines);
        DL_APPEND(backlog, entry);
        backlog_lines++;
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
}

void log_flush(int64_t timeout_ms)
{
    int64_t deadline_ms = clock_now_ms() + timeout_ms;
    struct timespec deadline = {deadline_ms / 1000,
                                deadline_ms % 1000 * 1000000};

    pthread_mutex_lock(&lock);
    while (backlog && pthread_cond_timedwait(&changed, &lock, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&lock);
}

__attribute__((format(printf, 3, 0))) static void log_line(enum log_level level,
                                                           const char *tag,
                                                           const char *format,
                                                           va_list args)
{
    if (level > verbosity)
        return;

    char *raw = xvasprintf(format, args);
    if (*tag && collected_warnings) {
        strv_take(collected_warnings, raw);
        return;
    }

    char *safe = str_printable(raw);
    char *line = xasprintf("%s: %s%s\n", program_name, tag, safe);
    log_verbatim(line);
    free(line);
    free(safe);
    free(raw);
}

#define DEFINE_LOGGER(name, level, tag)     \
    void name(const char *format, ...)      \
    {                                       \
        va_list args;                       \
        va_start(args, format);             \
        log_line(level, tag, format, args); \
        va_end(args);                       \
    }

DEFINE_LOGGER(log_error, LOG_QUIET, "")
DEFINE_LOGGER(log_warning, LOG_QUIET, "warning: ")
DEFINE_LOGGER(log_info, LOG_NORMAL, "")
DEFINE_LOGGER(log_debug, LOG_VERBOSE, "")
