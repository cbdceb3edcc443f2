#include "src/coordinator/services/shards/durations.h"

#include <stdlib.h>

#include "src/util/macros.h"

void pace_note(struct pace *pace, int64_t took_ms)
{
    pace->took_ms[pace->noted++ % PACE_SAMPLES] = took_ms;
}

static int compare_times(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;

    return (first > second) - (first < second);
}

int64_t pace_median_ms(const struct pace *pace)
{
    struct pace sorted = *pace;
    int count = MIN(pace->noted, PACE_SAMPLES);

    qsort(sorted.took_ms, count, sizeof(int64_t), compare_times);
    return count > 0 ? sorted.took_ms[count / 2] : -1;
}
