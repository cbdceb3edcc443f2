#include "src/coordinator/services/shards/bench.h"

#include <stdlib.h>
#include <utlist.h>

#include "src/util/clock.h"
#include "src/util/macros.h"
#include "src/util/xalloc.h"

struct track_record *bench_find_or_add(struct bench *bench, void *owner)
{
    struct track_record *record;

    HASH_FIND_PTR(bench->records, &owner, record);
    if (!record) {
        record = xcalloc(1, sizeof(*record));
        *record =
            (struct track_record){.owner = owner, .bench_ms = BENCH_MIN_MS};
        HASH_ADD_PTR(bench->records, owner, record);
    }
    return record;
}

static void set_works(struct bench *bench, struct track_record *record,
                      bool works)
{
    bench->working_count += works - record->works;
    record->works = works;
}

static void release(struct bench *bench, struct track_record *record)
{
    if (!record->benched)
        return;
    record->benched = false;
    bench->benched_count--;
    DL_DELETE(bench->benched, record);
}

void bench_drop_owner(struct bench *bench, const void *owner)
{
    struct track_record *record, *next;

    HASH_ITER (hh, bench->records, record, next) {
        if (owner && record->owner != owner)
            continue;
        release(bench, record);
        set_works(bench, record, false);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads HASH_DEL. */
        HASH_DEL(bench->records, record);
        free(record->failed);
        free(record);
    }
}

void bench_note_success(struct bench *bench, struct track_record *record)
{
    release(bench, record);
    set_works(bench, record, true);
    record->failed_count = record->refunded_count = record->first_failures = 0;
    record->bench_ms = BENCH_MIN_MS;
}

void bench_note_failure(struct bench *bench, struct track_record *record,
                        int shard, bool is_first, int64_t now_ms)
{
    set_works(bench, record, false);
    record->failed =
        xreallocarray(record->failed, record->failed_count + 1, sizeof(int));
    record->failed[record->failed_count++] = shard;
    record->first_failures += is_first;
    if (record->benched || record->first_failures < FAILURES_TO_BENCH)
        return;
    record->benched = true;
    record->return_ms = now_ms + record->bench_ms;
    bench->benched_count++;
    DL_APPEND(bench->benched, record);
}

static bool has_failed(const struct track_record *record, int shard)
{
    for (int i = record->failed_count - 1; i >= 0; i--)
        if (record->failed[i] == shard)
            return true;
    return false;
}

void bench_note_bad_shard(struct bench *bench, int shard)
{
    struct track_record *record, *next;

    DL_FOREACH_SAFE (bench->benched, record, next)
        if (has_failed(record, shard))
            release(bench, record);
}

int bench_take_refunds(const struct bench *bench, struct track_record *record,
                       const int **shards)
{
    int count = record->failed_count - record->refunded_count;

    if (bench->working_count == 0)
        return 0;
    *shards = record->failed + record->refunded_count;
    record->refunded_count = record->failed_count;
    return count;
}

int64_t bench_release_due(struct bench *bench, int64_t now_ms)
{
    bool all_are_benched =
        bench->benched_count == (int)HASH_COUNT(bench->records);
    struct track_record *record, *next;
    int64_t deadline_ms = NEVER;

    DL_FOREACH_SAFE (bench->benched, record, next) {
        if (now_ms >= record->return_ms)
            record->bench_ms = MIN(2 * record->bench_ms, BENCH_MAX_MS);
        if (now_ms >= record->return_ms || all_are_benched)
            release(bench, record);
        else
            deadline_ms = MIN(deadline_ms, record->return_ms);
    }
    return deadline_ms;
}
