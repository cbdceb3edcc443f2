#include "src/coordinator/services/shards/durations.h"

#include <stdlib.h>

#include "src/util/macros.h"

void durations_add(struct durations *durations, int64_t took_ms)
{
    durations->took_ms[durations->count++ % DURATION_SAMPLES] = took_ms;
}

static int compare_times(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;

    return (first > second) - (first < second);
}

int64_t durations_median_ms(const struct durations *durations)
{
    struct durations sorted = *durations;
    int count = MIN(durations->count, DURATION_SAMPLES);

    qsort(sorted.took_ms, count, sizeof(int64_t), compare_times);
    return count > 0 ? sorted.took_ms[count / 2] : -1;
}
