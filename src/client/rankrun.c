/*
 * librankrun runs in the user's process, so it keeps no connection between
 * calls, and never exits.
 */
#include "src/client/rankrun.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/client/call.h"
#include "src/util/macros.h"

struct launcher_answer {
    struct call_header header;
    char *body;
};

static _Thread_local char last_error[512];

const char *rankrun_error(void)
{
    return last_error;
}

static PRINTF_LIKE(1) void fail(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(last_error, sizeof(last_error), format, args);
    va_end(args);
}

/* On success, the body is the caller's to free. */
static bool call_launcher(enum call_kind kind, int number, const void *data,
                          size_t size, struct launcher_answer *answer)
{
    struct call_connection line;

    *answer = (struct launcher_answer){0};
    if (size > CALL_MAX_BYTES) {
        fail("a value of %zu bytes is past the limit of %d MiB", size,
             CALL_MAX_BYTES >> 20);
        return false;
    }
    if (call_connect(&line) < 0) {
        if (errno == ENOENT)
            fail("this process was not started by rankrun");
        else
            fail("cannot reach the launcher: %m");
        return false;
    }

    bool answered = call_send(&line, kind, number, data, size) == 0 &&
                    call_receive(&line, &answer->header, &answer->body) == 0;
    if (!answered)
        fail("the launcher did not answer: %m");
    close(line.fd);
    if (!answered || answer->header.kind == CALL_ANSWER)
        return answered;
    fail("%s", answer->body);
    free(answer->body);
    return false;
}

static int call_for_number(enum call_kind kind)
{
    struct launcher_answer answer;

    if (!call_launcher(kind, 0, NULL, 0, &answer))
        return -1;
    free(answer.body);
    return (int)answer.header.number;
}

int rankrun_rank(void)
{
    return call_for_number(CALL_RANK);
}

int rankrun_world_size(void)
{
    return call_for_number(CALL_WORLD_SIZE);
}

int rankrun_barrier(void)
{
    return call_for_number(CALL_BARRIER) < 0 ? -1 : 0;
}

/*
 * Allocates one block, so that one free() releases it: first the values, then
 * zeroed room for their data and NULs.
 */
static struct rankrun_value *allocate_values(size_t count, size_t bytes)
{
    struct rankrun_value *values =
        calloc(count * (sizeof(*values) + 1) + bytes + 1, 1);

    if (!values)
        fail("out of memory");
    return values;
}

static bool split_values(const struct launcher_answer *answer,
                         struct rankrun_value *values)
{
    const char *next = answer->body, *end = next + answer->header.length;
    char *room = (char *)(values + answer->header.number);
    uint32_t size;

    for (int64_t rank = 0; rank < answer->header.number; rank++) {
        if ((size_t)(end - next) < sizeof(size))
            return false;
        memcpy(&size, next, sizeof(size));
        size = ntohl(size);
        next += sizeof(size);
        if ((size_t)(end - next) < size)
            return false;
        values[rank] = (struct rankrun_value){memcpy(room, next, size), size};
        next += size;
        room += size + 1;
    }
    return true;
}

struct rankrun_value *rankrun_all_gather(const void *data, size_t size)
{
    struct launcher_answer answer;

    if (!call_launcher(CALL_ALL_GATHER, 0, data, size, &answer))
        return NULL;

    struct rankrun_value *values =
        allocate_values(answer.header.number, answer.header.length);
    if (values && !split_values(&answer, values)) {
        fail("the launcher's answer is malformed");
        free(values);
        values = NULL;
    }
    free(answer.body);
    return values;
}

struct rankrun_value *rankrun_broadcast(const void *data, size_t size, int root)
{
    int rank = rankrun_rank();
    struct launcher_answer answer;

    if (rank < 0 || !call_launcher(CALL_BROADCAST, root, data,
                                   rank == root ? size : 0, &answer))
        return NULL;

    size_t length = answer.header.length;
    struct rankrun_value *value = allocate_values(1, length);
    if (value)
        *value = (struct rankrun_value){memcpy(value + 1, answer.body, length),
                                        length};
    free(answer.body);
    return value;
}

void rankrun_progress(void)
{
    int reason = errno;

    call_notify(CALL_PROGRESS);
    errno = reason;
}
