#include "src/coordinator/services/shards/failing_nodes.h"

#include <stdlib.h>
#include <utlist.h>

#include "src/util/clock.h"
#include "src/util/macros.h"
#include "src/util/xalloc.h"

struct track_record *failing_nodes_find_or_add(struct failing_nodes *nodes,
                                               void *owner)
{
    struct track_record *record;

    HASH_FIND_PTR(nodes->records, &owner, record);
    if (!record) {
        record = xcalloc(1, sizeof(*record));
        *record =
            (struct track_record){.owner = owner, .aside_ms = SET_ASIDE_MIN_MS};
        HASH_ADD_PTR(nodes->records, owner, record);
    }
    return record;
}

static void set_works(struct failing_nodes *nodes, struct track_record *record,
                      bool works)
{
    nodes->working_count += works - record->works;
    record->works = works;
}

static void release(struct failing_nodes *nodes, struct track_record *record)
{
    if (!record->is_aside)
        return;
    record->is_aside = false;
    nodes->aside_count--;
    DL_DELETE(nodes->aside, record);
}

void failing_nodes_drop_owner(struct failing_nodes *nodes, const void *owner)
{
    struct track_record *record, *next;

    HASH_ITER (hh, nodes->records, record, next) {
        if (owner && record->owner != owner)
            continue;
        release(nodes, record);
        set_works(nodes, record, false);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads HASH_DEL. */
        HASH_DEL(nodes->records, record);
        free(record->failed);
        free(record);
    }
}

void failing_nodes_note_success(struct failing_nodes *nodes,
                                struct track_record *record)
{
    release(nodes, record);
    set_works(nodes, record, true);
    record->failed_count = record->refunded_count = record->first_failures = 0;
    record->aside_ms = SET_ASIDE_MIN_MS;
}

void failing_nodes_note_failure(struct failing_nodes *nodes,
                                struct track_record *record, int shard,
                                bool is_first, int64_t now_ms)
{
    set_works(nodes, record, false);
    record->failed =
        xreallocarray(record->failed, record->failed_count + 1, sizeof(int));
    record->failed[record->failed_count++] = shard;
    record->first_failures += is_first;
    if (record->is_aside || record->first_failures < FAILURES_TO_SET_ASIDE)
        return;
    record->is_aside = true;
    record->return_ms = now_ms + record->aside_ms;
    nodes->aside_count++;
    DL_APPEND(nodes->aside, record);
}

static bool has_failed(const struct track_record *record, int shard)
{
    for (int i = record->failed_count - 1; i >= 0; i--)
        if (record->failed[i] == shard)
            return true;
    return false;
}

void failing_nodes_note_bad_shard(struct failing_nodes *nodes, int shard)
{
    struct track_record *record, *next;

    DL_FOREACH_SAFE (nodes->aside, record, next)
        if (has_failed(record, shard))
            release(nodes, record);
}

int failing_nodes_take_refunds(const struct failing_nodes *nodes,
                               struct track_record *record, const int **shards)
{
    int count = record->failed_count - record->refunded_count;

    if (nodes->working_count == 0)
        return 0;
    *shards = record->failed + record->refunded_count;
    record->refunded_count = record->failed_count;
    return count;
}

int64_t failing_nodes_release_due(struct failing_nodes *nodes, int64_t now_ms)
{
    bool all_are_aside = nodes->aside_count == (int)HASH_COUNT(nodes->records);
    struct track_record *record, *next;
    int64_t deadline_ms = NEVER;

    DL_FOREACH_SAFE (nodes->aside, record, next) {
        if (now_ms >= record->return_ms)
            record->aside_ms = MIN(2 * record->aside_ms, SET_ASIDE_MAX_MS);
        if (now_ms >= record->return_ms || all_are_aside)
            release(nodes, record);
        else
            deadline_ms = MIN(deadline_ms, record->return_ms);
    }
    return deadline_ms;
}
