/*
 * Decides which worker runs which shard. A worker is named by its rank. Its
 * owner is the caller's own pointer for the worker's launcher.
 *
 * New shards go out first, then retries, and then second copies of shards that
 * are taking much longer than the others. The shards that have failed on a
 * launcher that is set aside (see failing_nodes.h) go before all of those,
 * since they show who is to blame.
 */
#ifndef RANKRUN_COORDINATOR_SHARDS_QUEUE_H
#define RANKRUN_COORDINATOR_SHARDS_QUEUE_H

#include <stdbool.h>
#include <stdint.h>

#include "src/wire/shard_message.h"

/*
 * A shard gets a second copy once it has run past both of the first two limits.
 */
#define SPECULATE_FACTOR 4 /* times the median duration */
#define SPECULATE_AFTER_MS 500
#define SPECULATE_MAX_COPIES 3

struct shard_queue;

/* An effect must not call back into the queue. */
struct shard_effects {
    /* Returns false if the owner is out of reach; its worker must ask again. */
    bool (*grant)(void *owner, int rank, int shard, int failures, bool is_copy,
                  void *arg);
    /* Another copy has finished. */
    void (*cancel)(void *owner, int rank, int shard, void *arg);
    /* The owner's failures are being refunded. This may come many times. */
    void (*refund)(void *owner, void *arg);
    void *arg;
};

struct shard_queue *shard_queue_create(int count, struct shard_effects effects);
void shard_queue_destroy(struct shard_queue *queue);

/* Says that this launcher has workers, although none may have asked yet. */
void shard_queue_add_owner(struct shard_queue *queue, void *owner);

/*
 * Each call asks for one more shard. Only a worker that takes copies gets any.
 */
void shard_queue_want(struct shard_queue *queue, void *owner, int rank,
                      bool takes_copies);

/* Records a shard that a worker was running before its launcher reconnected. */
void shard_queue_adopt(struct shard_queue *queue, void *owner, int rank,
                       int shard, int64_t now_ms);

/* A success counts whoever reports it. The rank is -1 if no worker is known. */
void shard_queue_finish(struct shard_queue *queue, int rank, int shard,
                        int64_t now_ms);

/*
 * Returns whether the shard has now used up its retries. A later success of
 * another shard may still bring it a refund.
 */
bool shard_queue_fail(struct shard_queue *queue, int rank, int shard,
                      int retries, int64_t now_ms);

/* These put shards back at no cost to their retries. NULL is every owner. */
void shard_queue_give_back(struct shard_queue *queue, int rank, int shard);
void shard_queue_drop_owner(struct shard_queue *queue, const void *owner);

/* Grants what it can, and returns when to call it again, or NEVER. */
int64_t shard_queue_dispatch(struct shard_queue *queue, int64_t now_ms);

struct shard_counts shard_queue_counts(const struct shard_queue *queue);
bool shard_queue_has_failed(const struct shard_queue *queue, int shard);

#endif
