/* How long the latest shards took. A zeroed struct knows of none. */
#ifndef RANKRUN_COORDINATOR_SHARDS_DURATIONS_H
#define RANKRUN_COORDINATOR_SHARDS_DURATIONS_H

#include <stdint.h>

#define PACE_SAMPLES 64

struct pace {
    int64_t took_ms[PACE_SAMPLES];
    int noted;
};

void pace_note(struct pace *pace, int64_t took_ms);

/* -1 until one has been noted. */
int64_t pace_median_ms(const struct pace *pace);

#endif
