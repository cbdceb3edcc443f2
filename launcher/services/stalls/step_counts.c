#include "launcher/services/stalls/step_counts.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/stall_timing.h"

#define PACE_SPAN_MS 10000
#define MAX_STEPS (1LL << 40)
#define WINDOWS_MAX_BYTES (64 << 10)

struct count {
    int64_t steps;
    int64_t windows;
    struct {
        int own_us, whole_us;
    } recent[OPEN_WINDOWS];
};

struct milestone {
    int64_t step, at_ms;
};

struct tally {
    int workers;
    int64_t windows_taken;
    /* Of the foremost worker. The pace is taken from the oldest on. */
    struct milestone oldest, older, latest;
    struct count counts[];
};

struct tally *tally_create(int workers)
{
    struct tally *tally =
        xcalloc(1, sizeof(*tally) + workers * sizeof(struct count));

    tally->workers = workers;
    return tally;
}

void tally_destroy(struct tally *tally)
{
    free(tally);
}

void tally_add_steps(struct tally *tally, int worker, int64_t steps,
                     int64_t now_ms)
{
    struct count *count = &tally->counts[worker];

    count->steps += MAX(0, MIN(steps, MAX_STEPS - count->steps));
    if (count->steps <= tally->latest.step)
        return;
    tally->latest = (struct milestone){count->steps, now_ms};
    if (tally->oldest.step == 0)
        tally->oldest = tally->older = tally->latest;
    if (now_ms - tally->older.at_ms >= PACE_SPAN_MS) {
        tally->oldest = tally->older;
        tally->older = tally->latest;
    }
}

void tally_add_window(struct tally *tally, int worker, const char *text)
{
    struct count *count = &tally->counts[worker];
    int slot = (int)(count->windows++ % OPEN_WINDOWS);
    char *rest;
    long own_us = strtol(text, &rest, 10), whole_us = strtol(rest, NULL, 10);

    count->recent[slot].own_us = (int)MAX(0, MIN(own_us, INT_MAX));
    count->recent[slot].whole_us = (int)MAX(0, MIN(whole_us, INT_MAX));
}

int64_t tally_step_us(const struct tally *tally)
{
    int64_t steps = tally->latest.step - tally->oldest.step;

    return steps ? (tally->latest.at_ms - tally->oldest.at_ms) * 1000 / steps
                 : 0;
}

char *tally_list_steps(const struct tally *tally)
{
    struct strbuf list;

    strbuf_open(&list);
    for (int i = 0; i < tally->workers; i++)
        fprintf(list.stream, "%" PRId64 " ", tally->counts[i].steps);
    return strbuf_close(&list);
}

char *tally_take_windows(struct tally *tally)
{
    int64_t fewest = tally->workers ? INT64_MAX : 0, most = 0;
    struct strbuf rows;

    for (int i = 0; i < tally->workers; i++) {
        fewest = MIN(fewest, tally->counts[i].windows);
        most = MAX(most, tally->counts[i].windows);
    }
    strbuf_open(&rows);
    tally->windows_taken = MAX(tally->windows_taken, most - OPEN_WINDOWS);
    while (tally->windows_taken < fewest &&
           ftell(rows.stream) < WINDOWS_MAX_BYTES) {
        int slot = (int)(tally->windows_taken % OPEN_WINDOWS);

        fprintf(rows.stream, "%" PRId64 " %d", tally->windows_taken++,
                tally->counts[0].recent[slot].whole_us);
        for (int i = 0; i < tally->workers; i++)
            fprintf(rows.stream, " %d", tally->counts[i].recent[slot].own_us);
        fputc('\n', rows.stream);
    }
    return strbuf_close(&rows);
}
