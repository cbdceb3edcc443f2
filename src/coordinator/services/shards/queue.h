/*
 * Which slot runs which shard, as a pure state machine. A slot is named by its
 * rank and has an owner, which is the caller's name for its launcher.
 */
#ifndef RANKRUN_COORDINATOR_SHARDS_QUEUE_H
#define RANKRUN_COORDINATOR_SHARDS_QUEUE_H

#include <stdbool.h>
#include <stdint.h>

#include "src/wire/shard_message.h"

/* A shard is copied once it has run this many times the median, and so long. */
#define SPECULATE_FACTOR 4
#define SPECULATE_AFTER_MS 500
#define SPECULATE_MAX_COPIES 3

struct shard_queue;

/* Neither may call back in. */
struct shard_effects {
    /* Returns false if the owner is out of reach; its slot must ask again. */
    bool (*grant)(void *owner, int rank, int shard, int failures, bool is_copy,
                  void *arg);
    /* Another copy has finished. */
    void (*cancel)(void *owner, int rank, int shard, void *arg);
    void *arg;
};

struct shard_queue *shard_queue_create(int count, struct shard_effects effects);
void shard_queue_destroy(struct shard_queue *queue);

/* Each call asks for one more. Only a slot that takes copies is given them. */
void shard_queue_want(struct shard_queue *queue, void *owner, int rank,
                      bool takes_copies);

/* For a shard that a slot brings along from before a reconnection. */
void shard_queue_adopt(struct shard_queue *queue, void *owner, int rank,
                       int shard, int64_t now_ms);

/* Any word of success counts. The rank is -1 where no slot is known. */
void shard_queue_finish(struct shard_queue *queue, int rank, int shard,
                        int64_t now_ms);

/* Returns whether the shard has now failed for good. */
bool shard_queue_fail(struct shard_queue *queue, int rank, int shard,
                      int retries);

/* These put shards back at no cost to their retries. NULL is every owner. */
void shard_queue_give_back(struct shard_queue *queue, int rank, int shard);
void shard_queue_drop_owner(struct shard_queue *queue, const void *owner);

/* Makes the grants, and returns when it next wants to, or NEVER. */
int64_t shard_queue_dispatch(struct shard_queue *queue, int64_t now_ms);

struct shard_counts shard_queue_counts(const struct shard_queue *queue);
bool shard_queue_has_failed(const struct shard_queue *queue, int shard);

#endif
