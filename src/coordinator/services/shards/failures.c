#include "src/coordinator/services/shards/failures.h"

#include <stdlib.h>

#include "src/util/str.h"

/* The verdict goes to every member, in one message. */
#define INDICES_MAX_BYTES 2000
#define LINE_MAX_BYTES 300

/* A shard that was refunded may have succeeded since, or failed anew. */
static void forget_outdated(struct shard_failures *failures,
                            const struct shard_queue *queue, int failed_anew)
{
    int kept = 0;

    for (int i = 0; i < failures->count; i++) {
        struct shard_failure failure = failures->first[i];

        failures->first[i] = (struct shard_failure){0};
        if (failure.shard != failed_anew &&
            shard_queue_has_failed(queue, failure.shard))
            failures->first[kept++] = failure;
        else
            cause_clear(&failure.cause);
    }
    failures->count = kept;
}

void failures_add(struct shard_failures *failures,
                  const struct shard_queue *queue, int shard,
                  const struct cause *cause)
{
    forget_outdated(failures, queue, shard);
    if (failures->count == FAILURES_EXPLAINED)
        return;

    struct shard_failure *failure = &failures->first[failures->count++];
    failure->shard = shard;
    cause_keep_better(&failure->cause, cause);
}

void failures_clear(struct shard_failures *failures)
{
    for (int i = 0; i < failures->count; i++)
        cause_clear(&failures->first[i].cause);
    failures->count = 0;
}

/* "3 of 60 shards failed: 4, 17-18" */
static char *list_indices(const struct shard_queue *queue)
{
    struct shard_counts counts = shard_queue_counts(queue);
    const char *separator = ": ";
    struct strbuf text;

    strbuf_open(&text);
    fprintf(text.stream, "%d of %d shard%s failed", counts.failed, counts.count,
            str_plural(counts.count));
    for (int shard = 0; shard < counts.count; shard++) {
        int first = shard;

        if (!shard_queue_has_failed(queue, shard))
            continue;
        if (ftell(text.stream) > INDICES_MAX_BYTES) {
            fputs(", ...", text.stream);
            break;
        }
        while (shard + 1 < counts.count &&
               shard_queue_has_failed(queue, shard + 1))
            shard++;
        fprintf(text.stream, "%s%d", separator, first);
        if (shard > first)
            fprintf(text.stream, "-%d", shard);
        separator = ", ";
    }
    return strbuf_close(&text);
}

struct cause failures_summarize(const struct shard_failures *failures,
                                const struct shard_queue *queue)
{
    struct cause sum = {0},
                 first = cause_of_run(CAUSE_EXIT, NULL, NULL, INT32_MIN);
    struct strbuf lines;

    if (shard_queue_counts(queue).failed == 0)
        return sum;
    strbuf_open(&lines);
    for (int i = 0; i < failures->count; i++) {
        const struct shard_failure *failure = &failures->first[i];

        /* A node that was out of touch may have finished it after all. */
        if (!shard_queue_has_failed(queue, failure->shard))
            continue;
        if (ftell(lines.stream) == 0)
            first = failure->cause;
        fprintf(lines.stream, "%.*s\n", LINE_MAX_BYTES,
                failure->cause.message ? failure->cause.message : "");
    }

    char *indices = list_indices(queue);
    first.message = indices;
    first.traceback = strbuf_close(&lines);
    cause_keep_better(&sum, &first);
    free(indices);
    free(lines.bytes);
    return sum;
}
