/* Adds steps, step times and stacks to what rankctl is told about a run. */
#include <stdlib.h>

#include "src/coordinator/services/stalls/rank_sets.h"
#include "src/coordinator/services/stalls/state.h"
#include "src/util/xalloc.h"

#define MAX_GROUPS_SENT 500
#define MAX_COLLECTIVES_SENT 128

/* rankctl asks again until the round of stacks that this begins has closed. */
static void describe_stacks(struct progress *progress, int64_t max_age_ms,
                            struct run_status *status)
{
    const struct stack_round *round = &progress->round;
    /*
     * A round that could send no signals may lack some stacks, so it is not
     * reused.
     */
    bool is_recent =
        round->may_signal &&
        coordinator_now_ms(progress->coord) - round->began_ms <= max_age_ms;

    if (!round->open && !is_recent)
        hangs_ask_for_stacks(progress, true);
    status->stacks_pending = round->open;
    if (round->open)
        return;
    /*
     * Even in a healthy run some rank's stack differs, so only a stall blames
     * one.
     */
    status->stalled =
        !hangs_is_advancing(progress) && hangs_expects_progress(progress);
    if (status->stalled)
        status->finding = hangs_finding(progress);
    else if (hangs_expects_progress(progress))
        status->finding = "the run is making progress";
    else
        status->finding =
            "the run reports no progress, so these stacks blame no rank";
}

static bool has_running_workers(const struct coordinator *coord)
{
    return coordinator_has_workers(coord) &&
           coordinator_exited_members(coord) <
               coordinator_active_members(coord);
}

void stalls_on_query(void *state, const struct query *query,
                     struct run_status *status)
{
    struct stalls *stalls = state;

    if (query->stacks && has_running_workers(stalls->coord))
        describe_stacks(progress_get(stalls), query->stacks_max_age_ms, status);
    else if (query->stacks)
        status->finding = "no workers are running";

    const struct progress *progress = stalls->progress;
    for (int rank = 0; progress && rank < progress->world_size; rank++)
        status->step = MAX(status->step, progress->facts[rank].steps);
    if (!progress || (status->step == 0 && !status->stalled))
        return;
    status->quiet_ms =
        MAX(coordinator_now_ms(stalls->coord) - progress->progress_ms, 0);
    status->step_us = hangs_is_advancing(progress) ? progress->step_us : 0;
}

/* Sends a group of equal stacks, with its ranks' last collectives. */
static void send_group(const struct progress *progress,
                       const struct stack *group, struct status_sink sink)
{
    struct message message = {MESSAGE_STACK_GROUP, .stack = *group};
    struct last_collective lasts[MAX_COLLECTIVES_SENT];
    struct rank_set *sets = NULL;
    struct strv texts = {0};
    size_t count = 0;

    for (int rank = 0; rank < progress->world_size; rank++) {
        char *last =
            diagnosis_group_of(progress->round.diagnosis, rank) == group
                ? records_describe_last(
                      comparison_records(progress->comparison), rank)
                : NULL;

        if (last)
            rank_sets_add(&sets, last, rank, NULL);
        free(last);
    }
    rank_sets_sort(&sets);
    for (const struct rank_set *set = sets; set && count < MAX_COLLECTIVES_SENT;
         set = set->hh.next)
        lasts[count++] = (struct last_collective){
            strv_take(&texts, rank_set_ranges(set)), set->key};
    message.stack.collectives = (struct last_collective_list){lasts, count};
    sink.send(&message, sink.arg);
    rank_sets_clear(&sets);
    strv_clear(&texts);
}

void stalls_send_stacks(void *state, const struct query *query,
                        struct status_sink sink)
{
    const struct stalls *stalls = state;
    const struct stack *group;

    if (!query->stacks || !has_running_workers(stalls->coord) ||
        stalls->progress->round.open)
        return;
    for (size_t i = 0;
         i < MAX_GROUPS_SENT &&
         (group = diagnosis_group(stalls->progress->round.diagnosis, i));
         i++)
        send_group(stalls->progress, group, sink);
}

void stalls_fill_member_status(void *state, const struct member_record *member,
                               struct member_status *status)
{
    struct progress *progress = ((struct stalls *)state)->progress;
    int first = member->placement.first_rank;
    int workers = member->joined.join.workers;

    if (!progress || !progress_covers(progress, member))
        return;
    if (!progress->statuses)
        progress->statuses =
            xcalloc(progress->world_size + 1, sizeof(*progress->statuses));
    for (int rank = first; rank < first + workers; rank++)
        progress->statuses[rank] = (struct rank_status){
            progress->facts[rank].steps, progress->timings[rank].own_us,
            progress->timings[rank].is_straggler};
    status->ranks =
        (struct rank_status_list){progress->statuses + first, workers};
}
