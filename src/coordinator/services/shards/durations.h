/* How long the latest shards took. A zeroed struct knows of none. */
#ifndef RANKRUN_COORDINATOR_SHARDS_DURATIONS_H
#define RANKRUN_COORDINATOR_SHARDS_DURATIONS_H

#include <stdint.h>

#define DURATION_SAMPLES 64

struct durations {
    int64_t took_ms[DURATION_SAMPLES];
    int count;
};

void durations_add(struct durations *durations, int64_t took_ms);

/* Returns -1 until a duration has been added. */
int64_t durations_median_ms(const struct durations *durations);

#endif
