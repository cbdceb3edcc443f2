/*
 * plugins/python/_rankrun_probe/failure.py writes and describes the probe's two
 * files.
 */
#include "src/postmortem/postmortem.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "src/postmortem/frames.h"
#include "src/postmortem/peer_errors.h"
#include "src/util/clock.h"
#include "src/util/file.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define RECORD_MAX_BYTES ((size_t)16 << 20)
#define TIMESTAMP_MAX_SECS (INT64_MAX / 1000)
#define CUT_MARK "[...]"
#define CRASHED_THREAD "Current thread "

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/*
 * keep_start and keep_end cut a text between characters, so that it fits in
 * size bytes with its NUL.
 */
static char *keep_start(const char *raw, size_t size)
{
    char *text = str_utf8(raw);

    if (strlen(text) >= size) {
        size_t kept = size - sizeof(CUT_MARK);

        while (continues_character(text[kept]))
            kept--;
        memcpy(text + kept, CUT_MARK, sizeof(CUT_MARK));
    }
    return text;
}

static char *keep_end(const char *raw, size_t size)
{
    char *text = str_utf8(raw);
    size_t length = strlen(text);

    if (length < size)
        return text;

    const char *kept = text + length - (size - sizeof(CUT_MARK));
    while (continues_character(*kept))
        kept++;
    char *cut = xasprintf(CUT_MARK "%s", kept);
    free(text);
    return cut;
}

static int64_t epoch_ms(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static int64_t age_of(int64_t then_epoch_ms)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return MAX(epoch_ms(now) - then_epoch_ms, 0);
}

static char *load_text(const char *path, size_t *length, int64_t *written_ms)
{
    struct stat status;

    /* Opening a FIFO would block. */
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    if (written_ms)
        *written_ms = epoch_ms(status.st_mtim);
    return file_read(path, RECORD_MAX_BYTES, length);
}

static json_t *load_json(const char *path, int64_t *written_ms)
{
    size_t length;
    char *text = load_text(path, &length, written_ms);
    json_t *json = text ? json_loadb(text, length, JSON_ALLOW_NUL, NULL) : NULL;

    free(text);
    return json;
}

static const char *string_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static enum collective_failure end_in_collective(const char *transport_error)
{
    return peer_errors_is_timeout(transport_error) ? ENDED_WHILE_WAITING
                                                   : FAILED_IN_COLLECTIVE;
}

static void set_exception(struct postmortem *result, const char *message,
                          const char *traceback)
{
    result->message = keep_start(message, POSTMORTEM_MESSAGE_MAX_BYTES);
    result->peer_error = peer_errors_match(message);
    if (peer_errors_name_transport(message))
        result->in_collective = end_in_collective(message);
    if (traceback && *traceback)
        result->traceback = keep_end(traceback, POSTMORTEM_TRACEBACK_MAX_BYTES);
}

static void set_location(struct postmortem *result, struct blamed_frame *blame)
{
    if (!blame->file)
        return;
    result->file = keep_end(blame->file, POSTMORTEM_MESSAGE_MAX_BYTES);
    result->line = blame->line;
    free(blame->file);
}

static void read_frames(struct postmortem *result, json_t *frames)
{
    struct blamed_frame blame = {0};
    json_t *frame;
    size_t i;

    json_array_foreach (frames, i, frame) {
        const char *file;
        int line;

        if (json_unpack(frame, "[si]", &file, &line) != 0)
            continue;
        frames_update(&blame, file, line, INNERMOST_LAST);
        if (i + 1 == json_array_size(frames) && frames_is_c10d_call(file))
            result->in_collective =
                MAX(result->in_collective, FAILED_IN_COLLECTIVE);
    }
    set_location(result, &blame);
}

/* A script may raise an error of its own from that of a collective. */
static void read_causes(struct postmortem *result, json_t *causes)
{
    json_t *cause;
    size_t i;

    json_array_foreach (causes, i, cause) {
        const char *message = json_string_value(cause);

        if (!message)
            continue;
        result->peer_error |= peer_errors_match(message);
        if (peer_errors_name_transport(message))
            result->in_collective =
                MAX(result->in_collective, end_in_collective(message));
    }
}

static bool read_exception(struct postmortem *result, const char *stem)
{
    char *path = xasprintf("%s.exception", stem);
    json_t *record = load_json(path, NULL);
    const char *message = string_at(record, "message");

    if (message) {
        int64_t raised_ms =
            json_integer_value(json_object_get(record, "monotonic_ms"));

        set_exception(result, message, string_at(record, "traceback"));
        read_frames(result, json_object_get(record, "frames"));
        read_causes(result, json_object_get(record, "causes"));
        result->is_caught = json_is_true(json_object_get(record, "caught"));
        if (raised_ms > 0)
            result->age_ms = MAX(clock_now_ms() - raised_ms, 0);
    }
    json_decref(record);
    free(path);
    return result->message != NULL;
}

static int64_t age_of_timestamp(const json_t *stamp, int64_t written_ms)
{
    double number = json_number_value(stamp);
    long secs = 0;

    if (number > 0 && number < (double)TIMESTAMP_MAX_SECS)
        secs = (long)number;
    else if (!parse_long(json_string_value(stamp), 1, TIMESTAMP_MAX_SECS,
                         &secs))
        return 0;
    /*
     * Whole seconds are too coarse to order failures, so we use the file's own
     * time if it lies within that second.
     */
    return age_of(written_ms / 1000 == secs ? written_ms : secs * 1000);
}

static bool read_error_file(struct postmortem *result, const char *path)
{
    int64_t written_ms = 0;
    json_t *record = load_json(path, &written_ms);
    json_t *inner = json_object_get(record, "message");
    bool nested = json_is_object(inner);
    const char *message = string_at(nested ? inner : record, "message");

    if (message) {
        json_t *details = nested ? json_object_get(inner, "extraInfo") : record;
        const char *traceback = string_at(details, "py_callstack");
        struct blamed_frame blame = {0};

        set_exception(result, message, traceback);
        if (traceback)
            frames_scan(&blame, traceback, INNERMOST_LAST);
        set_location(result, &blame);
        result->age_ms =
            age_of_timestamp(json_object_get(details, "timestamp"), written_ms);
    }
    json_decref(record);
    return result->message != NULL;
}

/*
 * Returns the stack of the thread that crashed. If that is not one of Python's,
 * it returns the main thread's, which faulthandler lists last.
 */
static char *isolate_stack(char *dump)
{
    char *thread = strstr(dump, CRASHED_THREAD);

    if (!thread)
        for (char *at = dump; (at = strstr(at, "\nThread 0x"));)
            thread = ++at;

    char *end = thread ? strstr(thread, "\n\n") : NULL;
    if (end)
        end[1] = '\0';
    return thread ? thread : dump;
}

static enum collective_failure classify_abort(const char *stack)
{
    bool waits = frames_stack_waits_for_ranks(stack);

    if (str_skip_prefix(stack, CRASHED_THREAD))
        return waits ? FAILED_IN_COLLECTIVE : NOT_IN_COLLECTIVE;
    return waits ? ENDED_WHILE_WAITING : ABORTED_BY_THREAD;
}

static void read_crash(struct postmortem *result, const char *stem)
{
    char *path = xasprintf("%s.crash", stem);
    int64_t written_ms = 0;
    char *dump = load_text(path, NULL, &written_ms);

    if (dump && *dump) {
        bool is_abort = strstr(dump, "Fatal Python error: Aborted") != NULL;
        const char *stack = isolate_stack(dump);
        struct blamed_frame blame = {0};

        if (is_abort)
            result->in_collective = classify_abort(stack);
        frames_scan(&blame, stack, INNERMOST_FIRST);
        set_location(result, &blame);
        result->traceback = keep_start(stack, POSTMORTEM_TRACEBACK_MAX_BYTES);
        result->age_ms = age_of(written_ms);
    }
    free(dump);
    free(path);
}

void postmortem_read(struct postmortem *result, const char *probe_stem,
                     const char *error_file)
{
    *result = (struct postmortem){0};
    /* The exception comes first: a crash after it is only a failed shutdown. */
    if (probe_stem && read_exception(result, probe_stem))
        return;
    if (error_file && read_error_file(result, error_file))
        return;
    if (probe_stem)
        read_crash(result, probe_stem);
}

void postmortem_clear(struct postmortem *result)
{
    free(result->message);
    free(result->file);
    free(result->traceback);
    *result = (struct postmortem){0};
}

char *postmortem_load_error_file(const char *path)
{
    return path ? load_text(path, NULL, NULL) : NULL;
}

int postmortem_write_error_file(const char *path, const char *text,
                                int exit_code)
{
    json_t *record = json_loads(text, JSON_ALLOW_NUL, NULL);
    json_t *message = json_object_get(record, "message");

    if (!message) {
        json_decref(record);
        return 0;
    }
    /* A message that is plain text has no place for the code. */
    if (json_is_object(message))
        json_object_set_new(message, "errorCode", json_integer(exit_code));

    char *amended = xcheck(json_dumps(record, JSON_ENSURE_ASCII));
    int result = file_replace(path, amended, strlen(amended));
    int reason = errno;
    free(amended);
    json_decref(record);
    errno = reason;
    return result;
}
