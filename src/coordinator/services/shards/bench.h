/*
 * Keeps a broken node from taking the whole queue. Such a node fails each shard
 * at once, so it asks for far more of them than the healthy nodes do.
 *
 * A launcher that fails several shards in a row is benched, which means that it
 * gets no more shards for a while. That alone does not show who is to blame,
 * since the shards may be bad. So its failures are refunded, which means that
 * they use up no retries, only while some other launcher's shards succeed.
 *
 * No launcher stays benched. It gets shards again when one of its shards
 * succeeds, when a shard that it failed fails on a working launcher too, when
 * all launchers are benched, or after a time. Until it has had a success, a
 * single failure then benches it again.
 */
#ifndef RANKRUN_COORDINATOR_SHARDS_BENCH_H
#define RANKRUN_COORDINATOR_SHARDS_BENCH_H

#include <stdbool.h>
#include <stdint.h>
#include <uthash.h>

#define FAILURES_TO_BENCH 3
/* The time doubles whenever a launcher has been benched for all of it. */
#define BENCH_MIN_MS 10000
#define BENCH_MAX_MS 600000

/* How one launcher has fared. Only bench.c changes this. */
struct track_record {
    void *owner;
    bool works; /* its last result was a success */
    bool benched;
    int64_t bench_ms, return_ms;

    /* These cover the time since its last success. */
    int *failed; /* a shard for each failure */
    int failed_count, refunded_count;
    int first_failures; /* of shards that had never failed before */

    struct track_record *prev, *next; /* in the list of the benched */
    UT_hash_handle hh;
};

/* A zeroed struct is empty. */
struct bench {
    struct track_record *records, *benched;
    int benched_count, working_count;
};

struct track_record *bench_find_or_add(struct bench *bench, void *owner);

/* NULL is every owner. */
void bench_drop_owner(struct bench *bench, const void *owner);

void bench_note_success(struct bench *bench, struct track_record *record);
void bench_note_failure(struct bench *bench, struct track_record *record,
                        int shard, bool is_first, int64_t now_ms);

/* The shard has failed on a working launcher too, which clears the others. */
void bench_note_bad_shard(struct bench *bench, int shard);

/*
 * If this benched launcher has failures that are due to be refunded, points to
 * their shards and returns how many there are. Each is returned only once.
 */
int bench_take_refunds(const struct bench *bench, struct track_record *record,
                       const int **shards);

/* Lets launchers return, and says when to call it again, or NEVER. */
int64_t bench_release_due(struct bench *bench, int64_t now_ms);

#endif
