/*
 * Finds slow ranks, and replaces their nodes under --stragglers replace. Every
 * rank's whole step takes equally long, since they wait for each other. So this
 * compares their own times, without those waits, over the same window of steps.
 * A rank is a straggler if it is well above the median in most recent windows.
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/coordinator/services/stalls/state.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define SLOW_FROM_PERCENT 115
#define SLOW_WINDOWS_NEEDED 5
/*
 * An excess below either of these is noise, and costs the job next to nothing.
 */
#define EXCESS_MIN_US 500
#define EXCESS_MIN_PERCENT_OF_STEP 3
#define MAX_STRAGGLERS 64

static int compare_ints(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) -
           (*(const int *)a < *(const int *)b);
}

/*
 * Of an even count this is the lower median, so that the slower of two stands
 * out.
 */
static int median(const int *values, int count)
{
    int *sorted =
        memcpy(xcalloc(count, sizeof(int)), values, count * sizeof(int));

    qsort(sorted, count, sizeof(int), compare_ints);

    int middle = sorted[(count - 1) / 2];
    free(sorted);
    return middle;
}

/*
 * With --checkpoint-signal, the workers first get its time to save their work.
 */
static void stop_for_replacement(struct progress *progress, const char *node)
{
    struct coordinator *coord = progress->coord;
    int64_t checkpoint_ms = progress->settings[SETTING_TIME_TO_SAVE].value;

    if (checkpoint_ms == 0)
        coordinator_notify(coord, true,
                           "a spare replaces %s, the straggler's node", node);
    else
        coordinator_notify(
            coord, true,
            "a spare replaces %s; the workers have %s to save their work", node,
            duration_label(checkpoint_ms).text);
    coordinator_stop_after_saving(coord, checkpoint_ms);
}

/* If the same ranks were slow on two nodes in a row, their work is to blame. */
static void replace_node_of(struct progress *progress, int rank)
{
    struct coordinator *coord = progress->coord;
    const struct roster_node *node = roster_find_node(
        coordinator_roster(coord), progress->facts[rank].node_key);

    if (!node || !coordinator_may_replace_node(coord) ||
        coordinator_is_saving(coord))
        return;
    if (node->position == progress->stalls->replaced_position) {
        coordinator_notify(
            coord, false,
            "%s stays: its ranks were slow on the node before it too",
            node->name);
    } else if (!coordinator_replace_node(coord, node->key)) {
        coordinator_notify(coord, false, "%s stays: no spare is free",
                           node->name);
    } else {
        progress->stalls->replaced_position = node->position;
        coordinator_note_bad_node(coord, node->name, NODE_FAULT_STRAGGLER,
                                  "one of its ranks is a straggler",
                                  NODE_SET_ASIDE);
        stop_for_replacement(progress, node->name);
    }
}

static void report_straggler(struct progress *progress, int rank,
                             int typical_us)
{
    struct rank_timing *own = &progress->timings[rank];
    int percent = median(own->slowdown_percent, RECENT_WINDOWS);
    const char *node = progress->facts[rank].node;
    char *safe_node = str_printable(node);
    char *text =
        xasprintf("rank %d (%s) is a straggler: its own work takes "
                  "%.2f times the %.1f ms a step that is usual",
                  rank, safe_node, percent / 100.0, typical_us / 1000.0);

    own->is_straggler = true;
    progress->straggler_count++;
    progress_send_event(progress,
                        (struct stall_event){.kind = STALL_STRAGGLER,
                                             .rank = rank,
                                             .node = node,
                                             .slowdown_percent = percent,
                                             .text = text});
    free(text);
    free(safe_node);
}

static bool is_mostly_slow(const struct rank_timing *rank)
{
    int slow_windows = 0;

    for (int i = 0; i < RECENT_WINDOWS; i++)
        slow_windows += rank->slowdown_percent[i] >= SLOW_FROM_PERCENT;
    return slow_windows >= SLOW_WINDOWS_NEEDED;
}

static void compare_ranks(struct progress *progress, const int *own_us,
                          long step_us)
{
    int typical_us = median(own_us, progress->world_size), slowest = NO_RANK;
    long noise_us =
        MAX(EXCESS_MIN_US, step_us / 100 * EXCESS_MIN_PERCENT_OF_STEP);
    int slot = (int)(progress->windows_compared++ % RECENT_WINDOWS);

    for (int rank = 0; rank < progress->world_size && typical_us > 0; rank++) {
        struct rank_timing *own = &progress->timings[rank];
        int64_t percent = own_us[rank] - typical_us < noise_us
                              ? 100
                              : 100LL * own_us[rank] / typical_us;

        own->slowdown_percent[slot] = (int)MIN(percent, INT_MAX);
        if (own->is_straggler || progress->straggler_count >= MAX_STRAGGLERS ||
            !is_mostly_slow(own))
            continue;
        report_straggler(progress, rank, typical_us);
        if (slowest == NO_RANK || own_us[rank] > own_us[slowest])
            slowest = rank;
    }
    if (slowest != NO_RANK &&
        progress->settings[SETTING_STRAGGLERS].value == STRAGGLER_REPLACE)
        replace_node_of(progress, slowest);
}

void stragglers_add_window(struct progress *progress,
                           const struct member_record *member,
                           const struct step_window *times)
{
    int64_t number = times->number;
    struct open_window *window = &progress->windows[number % OPEN_WINDOWS];

    if (number < window->number ||
        (int)times->own_us.count != member->joined.join.workers)
        return;
    if (number > window->number)
        window->ranks_in = 0;
    window->number = number;
    if (!window->own_us)
        window->own_us = xcalloc(progress->world_size + 1, sizeof(int));
    for (int i = 0; i < member->joined.join.workers; i++) {
        int rank = member->placement.first_rank + i;

        window->own_us[rank] = progress->timings[rank].own_us =
            times->own_us.items[i];
        window->ranks_in++;
    }
    if (window->ranks_in < progress->world_size || window->ranks_in == 0)
        return;
    compare_ranks(progress, window->own_us, times->step_us);
    free(window->own_us);
    *window = (struct open_window){.number = number + 1};
}
