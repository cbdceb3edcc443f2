#include "src/coordinator/services/stalls/state.h"

#include <stdlib.h>

#include "src/util/xalloc.h"

static void add_member(struct progress *progress,
                       const struct member_record *member)
{
    struct member_progress *own = &progress->by_member[member->placement.index];

    /* In a rebuilt run, the index is only what the member has claimed. */
    if (own->node_key)
        return;
    *own = (struct member_progress){.node = xstrdup(member->joined.join.node),
                                    .node_key = xstrdup(member->node->key),
                                    .first_rank = member->placement.first_rank,
                                    .workers = member->joined.join.workers};
    for (int i = 0; i < own->workers; i++)
        progress->facts[own->first_rank + i] =
            (struct rank_facts){own->node, own->node_key,
                                member->placement.first_local_rank + i, 0};
}

/* This creates the attempt's state if there is none yet. */
struct progress *progress_get(struct stalls *stalls)
{
    if (stalls->progress)
        return stalls->progress;

    struct progress *progress = xcalloc(1, sizeof(*progress));
    progress->stalls = stalls;
    progress->coord = stalls->coord;
    for (EACH_MEMBER_OF(member, stalls->coord)) {
        progress->members += member->active;
        progress->world_size +=
            member->active ? member->joined.join.workers : 0;
    }
    progress->facts =
        xcalloc(progress->world_size + 1, sizeof(*progress->facts));
    progress->timings =
        xcalloc(progress->world_size + 1, sizeof(*progress->timings));
    progress->by_member =
        xcalloc(progress->members + 1, sizeof(*progress->by_member));
    progress->present_members = progress->members;
    progress->progress_ms = progress->stepped_ms = LONG_AGO_MS;
    progress->comparison = comparison_create(progress);
    progress->settings[SETTING_HANG_WARN].value = NEVER;
    progress->settings[SETTING_HANG_TIMEOUT].value = NEVER;
    progress->settings[SETTING_STRAGGLERS].value = STRAGGLER_REPORT;
    for (EACH_MEMBER_OF(member, stalls->coord))
        if (progress_covers(progress, member))
            add_member(progress, member);
    return stalls->progress = progress;
}

void progress_forget(void *state)
{
    struct stalls *stalls = state;
    struct progress *progress = stalls->progress;

    if (!progress)
        return;
    for (int i = 0; i < OPEN_WINDOWS; i++)
        free(progress->windows[i].own_us);
    diagnosis_destroy(progress->round.diagnosis);
    comparison_destroy(progress->comparison);
    cause_clear(&progress->awaited);
    for (int i = 0; i < progress->members; i++) {
        free(progress->by_member[i].node);
        free(progress->by_member[i].node_key);
    }
    free(progress->by_member);
    free(progress->statuses);
    free(progress->timings);
    free(progress->facts);
    free(progress);
    stalls->progress = NULL;
}
