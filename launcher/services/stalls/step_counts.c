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

struct milestone {
    int64_t step, at_ms;
};

struct tally {
    int workers;
    int64_t *steps, *windows_added; /* by worker */
    /* Window n is in slot n % OPEN_WINDOWS of these two. */
    int step_us[OPEN_WINDOWS]; /* of the first worker */
    int *own_us;               /* by slot, and then by worker */
    int64_t windows_taken;
    struct step_window taken[OPEN_WINDOWS];
    /* Of the foremost worker. The pace is taken from the oldest on. */
    struct milestone oldest, older, latest;
};

struct tally *tally_create(int workers)
{
    struct tally *tally = xcalloc(1, sizeof(*tally));

    tally->workers = workers;
    tally->steps = xcalloc(workers + 1, sizeof(int64_t));
    tally->windows_added = xcalloc(workers + 1, sizeof(int64_t));
    tally->own_us = xcalloc(workers + 1, OPEN_WINDOWS * sizeof(int));
    return tally;
}

void tally_destroy(struct tally *tally)
{
    free(tally->own_us);
    free(tally->windows_added);
    free(tally->steps);
    free(tally);
}

static int *own_us_of(const struct tally *tally, int slot)
{
    return tally->own_us + (size_t)slot * tally->workers;
}

void tally_add_steps(struct tally *tally, int worker, int64_t steps,
                     int64_t now_ms)
{
    int64_t *total = &tally->steps[worker];

    *total += MAX(0, MIN(steps, MAX_STEPS - *total));
    if (*total <= tally->latest.step)
        return;
    tally->latest = (struct milestone){*total, now_ms};
    if (tally->oldest.step == 0)
        tally->oldest = tally->older = tally->latest;
    if (now_ms - tally->older.at_ms >= PACE_SPAN_MS) {
        tally->oldest = tally->older;
        tally->older = tally->latest;
    }
}

void tally_add_window(struct tally *tally, int worker, const char *text)
{
    int slot = (int)(tally->windows_added[worker]++ % OPEN_WINDOWS);
    char *rest;
    long own_us = strtol(text, &rest, 10), step_us = strtol(rest, NULL, 10);

    own_us_of(tally, slot)[worker] = (int)MAX(0, MIN(own_us, INT_MAX));
    if (worker == 0)
        tally->step_us[slot] = (int)MAX(0, MIN(step_us, INT_MAX));
}

int64_t tally_step_us(const struct tally *tally)
{
    int64_t steps = tally->latest.step - tally->oldest.step;

    return steps ? (tally->latest.at_ms - tally->oldest.at_ms) * 1000 / steps
                 : 0;
}

struct int64_list tally_steps(const struct tally *tally)
{
    return (struct int64_list){tally->steps, tally->workers};
}

struct step_window_list tally_take_windows(struct tally *tally)
{
    int64_t fewest = tally->workers ? INT64_MAX : 0, most = 0;
    size_t count = 0;

    for (int i = 0; i < tally->workers; i++) {
        fewest = MIN(fewest, tally->windows_added[i]);
        most = MAX(most, tally->windows_added[i]);
    }
    tally->windows_taken = MAX(tally->windows_taken, most - OPEN_WINDOWS);
    for (; tally->windows_taken < fewest &&
           count * tally->workers < MAX_TIMES_PER_REPORT;
         tally->windows_taken++) {
        int slot = (int)(tally->windows_taken % OPEN_WINDOWS);

        tally->taken[count++] =
            (struct step_window){tally->windows_taken,
                                 tally->step_us[slot],
                                 {own_us_of(tally, slot), tally->workers}};
    }
    return (struct step_window_list){tally->taken, count};
}
