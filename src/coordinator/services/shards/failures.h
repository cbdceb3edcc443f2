/* Turns the shards that have used up their retries into the run's verdict. */
#ifndef RANKRUN_COORDINATOR_SHARDS_FAILURES_H
#define RANKRUN_COORDINATOR_SHARDS_FAILURES_H

#include "src/coordinator/services/shards/queue.h"
#include "src/wire/cause.h"

#define FAILURES_EXPLAINED 50

/* A zeroed struct is empty. */
struct shard_failures {
    struct shard_failure {
        int shard;
        struct cause cause;
    } first[FAILURES_EXPLAINED];
    int count;
};

void failures_add(struct shard_failures *failures,
                  const struct shard_queue *queue, int shard,
                  const struct cause *cause);
void failures_clear(struct shard_failures *failures);

/* The cause owns its strings. It is CAUSE_NONE if no shard has failed. */
struct cause failures_summarize(const struct shard_failures *failures,
                                const struct shard_queue *queue);

#endif
