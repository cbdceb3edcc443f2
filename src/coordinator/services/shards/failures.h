/* The shards that have failed for good, as the cause of the run's end. */
#ifndef RANKRUN_COORDINATOR_SHARDS_FAILURES_H
#define RANKRUN_COORDINATOR_SHARDS_FAILURES_H

#include "src/coordinator/services/shards/queue.h"
#include "src/wire/cause.h"

#define FAILURES_EXPLAINED 50

/* Start with zeroes. */
struct failures {
    struct failure {
        int shard;
        struct cause cause;
    } first[FAILURES_EXPLAINED];
    int count;
};

void failures_add(struct failures *failures, int shard,
                  const struct cause *cause);
void failures_clear(struct failures *failures);

/* It owns its texts, and is of no kind if the queue has no failed shard. */
struct cause failures_sum_up(const struct failures *failures,
                             const struct shard_queue *queue);

#endif
