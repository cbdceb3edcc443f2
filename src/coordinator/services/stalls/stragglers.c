/* Compares the ranks' own time over the same steps, and acts on a slow one. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/coordinator/services/stalls/state.h"
#include "src/util/clock.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define SLOW_FROM_PERCENT 115
#define SLOW_WINDOWS_NEEDED 5
/* Less than either of these costs the job nothing worth a line. */
#define EXCESS_MIN_US 500
#define EXCESS_MIN_PERCENT_OF_STEP 3
#define MAX_NAMED 64

static int compare_ints(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) -
           (*(const int *)a < *(const int *)b);
}

/* The lower one, so that of two ranks or nodes the slower is named. */
static int median(const int *values, int count)
{
    int *sorted =
        memcpy(xcalloc(count, sizeof(int)), values, count * sizeof(int));

    qsort(sorted, count, sizeof(int), compare_ints);

    int middle = sorted[(count - 1) / 2];
    free(sorted);
    return middle;
}

static bool has_spare(const struct coordinator *coord)
{
    for (EACH_NODE(node, &coord->roster))
        if (node->position == NO_POSITION && !node->excluded &&
            node_is_whole(node) && node->members_by_task[0]->link &&
            !node->members_by_task[0]->leaving_signal)
            return true;
    return false;
}

static void stop_for_replacement(struct coordinator *coord,
                                 struct attempt_watch *watch,
                                 const struct roster_node *node)
{
    int64_t checkpoint_ms = watch->wishes.checkpoint_ms;

    /* However the workers now end, another attempt follows, at no cost. */
    coord->current.restart_requested = coord->current.lost_node = true;
    watch->replace_deadline_ms = coord->now_ms + checkpoint_ms;
    coordinator_wake_at(coord, watch->replace_deadline_ms);
    if (checkpoint_ms == 0) {
        coordinator_notify(coord, true,
                           "a spare replaces %s, the straggler's node",
                           node->name);
        return;
    }
    coordinator_notify(
        coord, true,
        "a spare replaces %s; the workers have %s to save their work",
        node->name, duration_label(checkpoint_ms).text);
    watch_tell(coord, (struct stall_event){.kind = STALL_WANTS_CHECKPOINT});
}

static void replace(struct coordinator *coord, struct attempt_watch *watch,
                    int rank)
{
    struct run_watch *all = coord->services[RUN_SERVICE_STALLS];
    struct roster_node *node;

    HASH_FIND_STR(coord->roster.nodes, watch->facts[rank].node_key, node);
    if (!node || coord->phase != PHASE_RUNNING ||
        coordinator_is_substitute(coord) || coord->current.exited_members > 0 ||
        watch->replace_deadline_ms != NEVER)
        return;
    if (node->position == all->replaced_slot) {
        coordinator_notify(
            coord, false,
            "%s stays: its ranks were slow on the node before it too",
            node->name);
    } else if (!has_spare(coord)) {
        coordinator_notify(coord, false, "%s stays: no spare is free",
                           node->name);
    } else {
        all->replaced_slot = node->position;
        node->excluded = true;
        stop_for_replacement(coord, watch, node);
    }
}

static void name(struct coordinator *coord, struct attempt_watch *watch,
                 int rank, int typical_us)
{
    struct rank_watch *own = &watch->ranks[rank];
    int percent = median(own->slowdown_percent, RECENT_WINDOWS);
    const char *node = watch->facts[rank].node;
    char *safe_node = str_printable(node);
    char *text =
        xasprintf("rank %d (%s) is a straggler: its own work takes "
                  "%.2f times the %.1f ms a step that is usual",
                  rank, safe_node, percent / 100.0, typical_us / 1000.0);

    own->named = true;
    watch->named++;
    watch_tell(coord, (struct stall_event){.kind = STALL_STRAGGLER,
                                           .rank = rank,
                                           .node = node,
                                           .slowdown_percent = percent,
                                           .text = text});
    free(text);
    free(safe_node);
}

static bool is_straggler(const struct rank_watch *rank)
{
    int slow_windows = 0;

    for (int i = 0; i < RECENT_WINDOWS; i++)
        slow_windows += rank->slowdown_percent[i] >= SLOW_FROM_PERCENT;
    return slow_windows >= SLOW_WINDOWS_NEEDED;
}

static void judge(struct coordinator *coord, struct attempt_watch *watch,
                  const int *own_us, long step_us)
{
    int typical_us = median(own_us, watch->world_size), slowest = NO_RANK;
    long noise_us =
        MAX(EXCESS_MIN_US, step_us / 100 * EXCESS_MIN_PERCENT_OF_STEP);
    int slot = (int)(watch->windows_judged++ % RECENT_WINDOWS);

    for (int rank = 0; rank < watch->world_size && typical_us > 0; rank++) {
        struct rank_watch *own = &watch->ranks[rank];
        int64_t percent = own_us[rank] - typical_us < noise_us
                              ? 100
                              : 100LL * own_us[rank] / typical_us;

        own->slowdown_percent[slot] = (int)MIN(percent, INT_MAX);
        if (own->named || watch->named >= MAX_NAMED || !is_straggler(own))
            continue;
        name(coord, watch, rank, typical_us);
        if (slowest == NO_RANK || own_us[rank] > own_us[slowest])
            slowest = rank;
    }
    if (slowest != NO_RANK && watch->wishes.replaces)
        replace(coord, watch, slowest);
}

void stragglers_add_window(struct coordinator *coord,
                           const struct member_record *member,
                           const struct step_window *times)
{
    struct attempt_watch *watch = watch_find(coord);
    int64_t number = times->number;
    struct window *window = &watch->windows[number % OPEN_WINDOWS];

    if (number < window->number ||
        (int)times->own_us.count != member->joined.join.workers)
        return;
    if (number > window->number)
        window->ranks_in = 0;
    window->number = number;
    if (!window->own_us)
        window->own_us = xcalloc(watch->world_size + 1, sizeof(int));
    for (int i = 0; i < member->joined.join.workers; i++) {
        int rank = member->placement.first_rank + i;

        window->own_us[rank] = watch->ranks[rank].own_us =
            times->own_us.items[i];
        window->ranks_in++;
    }
    if (window->ranks_in < watch->world_size || window->ranks_in == 0)
        return;
    judge(coord, watch, window->own_us, times->step_us);
    free(window->own_us);
    *window = (struct window){.number = number + 1};
}

void stragglers_tick(struct coordinator *coord)
{
    const struct attempt_watch *watch = watch_find(coord);

    if (coord->now_ms >= watch->replace_deadline_ms)
        coordinator_stop_attempt(coord);
    else
        coordinator_wake_at(coord, watch->replace_deadline_ms);
}
