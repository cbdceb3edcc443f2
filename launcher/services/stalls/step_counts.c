#include "launcher/services/stalls/step_counts.h"

#include <limits.h>
#include <stdlib.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/stall_timing.h"

#define PACE_SPAN_MS 10000
#define MAX_STEPS (1LL << 40)
/* This keeps a report within the size of one message. */
#define MAX_TIMES_PER_REPORT 8192

struct step_sample {
    int64_t step, at_ms;
};

struct step_counts {
    int workers;
    int64_t *steps, *windows_added; /* by worker */
    /* Window n is at index n % OPEN_WINDOWS of these two. */
    int step_us[OPEN_WINDOWS]; /* of the first worker */
    int *own_us;               /* by that index, and then by worker */
    int64_t windows_popped;
    struct step_window detached[OPEN_WINDOWS];
    /*
     * These follow the worker with the most steps. The step time is measured
     * from oldest to latest.
     */
    struct step_sample oldest, older, latest;
};

struct step_counts *step_counts_create(int workers)
{
    struct step_counts *counts = xcalloc(1, sizeof(*counts));

    counts->workers = workers;
    counts->steps = xcalloc(workers + 1, sizeof(int64_t));
    counts->windows_added = xcalloc(workers + 1, sizeof(int64_t));
    counts->own_us = xcalloc(workers + 1, OPEN_WINDOWS * sizeof(int));
    return counts;
}

void step_counts_destroy(struct step_counts *counts)
{
    free(counts->own_us);
    free(counts->windows_added);
    free(counts->steps);
    free(counts);
}

static int *own_us_of(const struct step_counts *counts, int index)
{
    return counts->own_us + (size_t)index * counts->workers;
}

void step_counts_add(struct step_counts *counts, int worker, int64_t steps,
                     int64_t now_ms)
{
    int64_t *total = &counts->steps[worker];

    *total += MAX(0, MIN(steps, MAX_STEPS - *total));
    if (*total <= counts->latest.step)
        return;
    counts->latest = (struct step_sample){*total, now_ms};
    if (counts->oldest.step == 0)
        counts->oldest = counts->older = counts->latest;
    if (now_ms - counts->older.at_ms >= PACE_SPAN_MS) {
        counts->oldest = counts->older;
        counts->older = counts->latest;
    }
}

void step_counts_add_window(struct step_counts *counts, int worker,
                            const char *text)
{
    int index = (int)(counts->windows_added[worker]++ % OPEN_WINDOWS);
    char *rest;
    long own_us = strtol(text, &rest, 10), step_us = strtol(rest, NULL, 10);

    own_us_of(counts, index)[worker] = (int)MAX(0, MIN(own_us, INT_MAX));
    if (worker == 0)
        counts->step_us[index] = (int)MAX(0, MIN(step_us, INT_MAX));
}

int64_t step_counts_most(const struct step_counts *counts)
{
    return counts->latest.step;
}

int64_t step_counts_step_us(const struct step_counts *counts)
{
    int64_t steps = counts->latest.step - counts->oldest.step;

    return steps ? (counts->latest.at_ms - counts->oldest.at_ms) * 1000 / steps
                 : 0;
}

struct int64_list step_counts_totals(const struct step_counts *counts)
{
    return (struct int64_list){counts->steps, counts->workers};
}

struct step_window_list step_counts_pop_windows(struct step_counts *counts)
{
    int64_t fewest = counts->workers ? INT64_MAX : 0, most = 0;
    size_t count = 0;

    for (int i = 0; i < counts->workers; i++) {
        fewest = MIN(fewest, counts->windows_added[i]);
        most = MAX(most, counts->windows_added[i]);
    }
    counts->windows_popped = MAX(counts->windows_popped, most - OPEN_WINDOWS);
    for (; counts->windows_popped < fewest &&
           count * counts->workers < MAX_TIMES_PER_REPORT;
         counts->windows_popped++) {
        int index = (int)(counts->windows_popped % OPEN_WINDOWS);

        counts->detached[count++] =
            (struct step_window){counts->windows_popped,
                                 counts->step_us[index],
                                 {own_us_of(counts, index), counts->workers}};
    }
    return (struct step_window_list){counts->detached, count};
}
