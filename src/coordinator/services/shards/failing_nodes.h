/*
 * Keeps a broken node from taking the whole queue. Such a node fails each shard
 * at once, so it asks for far more of them than the healthy nodes do.
 *
 * A launcher that fails several shards in a row is set aside, which means that
 * it gets no more shards for a while. That alone does not show who is to blame,
 * since the shards may be bad. So its failures are refunded, which means that
 * they use up no retries, only while some other launcher's shards succeed.
 *
 * No launcher stays set aside. It gets shards again when one of its shards
 * succeeds, when a shard that it failed fails on a working launcher too, when
 * all launchers are set aside, or after a time. Until it has had a success, a
 * single failure then sets it aside again.
 */
#ifndef RANKRUN_COORDINATOR_SHARDS_FAILING_NODES_H
#define RANKRUN_COORDINATOR_SHARDS_FAILING_NODES_H

#include <stdbool.h>
#include <stdint.h>
#include <uthash.h>

#define FAILURES_TO_SET_ASIDE 3
/* The time doubles whenever a launcher has been set aside for all of it. */
#define SET_ASIDE_MIN_MS 10000
#define SET_ASIDE_MAX_MS 600000

/* How one launcher has fared. Only failing_nodes.c changes this. */
struct track_record {
    void *owner;
    bool works; /* its last result was a success */
    bool is_aside;
    int64_t aside_ms, return_ms;

    /* These cover the time since its last success. */
    int *failed; /* a shard for each failure */
    int failed_count, refunded_count;
    int first_failures; /* of shards that had never failed before */

    struct track_record *prev,
        *next; /* in the list of those that are set aside */
    UT_hash_handle hh;
};

/* A zeroed struct is empty. */
struct failing_nodes {
    struct track_record *records, *aside;
    int aside_count, working_count;
};

struct track_record *failing_nodes_find_or_add(struct failing_nodes *nodes,
                                               void *owner);

/* NULL is every owner. */
void failing_nodes_drop_owner(struct failing_nodes *nodes, const void *owner);

void failing_nodes_note_success(struct failing_nodes *nodes,
                                struct track_record *record);
void failing_nodes_note_failure(struct failing_nodes *nodes,
                                struct track_record *record, int shard,
                                bool is_first, int64_t now_ms);

/* The shard has failed on a working launcher too, which clears the others. */
void failing_nodes_note_bad_shard(struct failing_nodes *nodes, int shard);

/*
 * If this launcher is set aside and has failures that are due to be refunded,
 * points to their shards and returns how many there are. Each is returned only
 * once.
 */
int failing_nodes_take_refunds(const struct failing_nodes *nodes,
                               struct track_record *record, const int **shards);

/* Lets launchers return, and says when to call it again, or NEVER. */
int64_t failing_nodes_release_due(struct failing_nodes *nodes, int64_t now_ms);

#endif
