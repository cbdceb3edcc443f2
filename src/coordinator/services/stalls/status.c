#include "src/coordinator/services/stalls/status.h"

#include "src/coordinator/services/stalls/state.h"
#include "src/util/xalloc.h"

#define MAX_GROUPS_SENT 500

void stalls_fill_run_status(const struct coordinator *coord,
                            struct run_status *status, int64_t now_ms)
{
    const struct attempt_watch *watch = watch_find(coord);

    for (int rank = 0; watch && rank < watch->world_size; rank++)
        status->step = MAX(status->step, watch->facts[rank].steps);
    if (!watch || status->step == 0)
        return;
    status->quiet_ms = MAX(now_ms - watch->progress_ms, 0);
    status->step_us =
        hangs_is_advancing(watch, now_ms) ? watch->wishes.step_us : 0;
}

void *stalls_fill_member_status(const struct coordinator *coord,
                                const struct member_record *member,
                                struct member_status *status)
{
    const struct attempt_watch *watch = watch_find(coord);
    int workers = member->joined.join.workers;

    if (!watch || !watch_covers(watch, member))
        return NULL;

    struct rank_status *ranks = xcalloc(workers + 1, sizeof(*ranks));
    for (int i = 0; i < workers; i++) {
        int rank = member->placement.first_rank + i;

        ranks[i] = (struct rank_status){watch->facts[rank].steps,
                                        watch->ranks[rank].own_us,
                                        watch->ranks[rank].named};
    }
    status->ranks = (struct rank_status_list){ranks, workers};
    return ranks;
}

static bool has_workers(const struct coordinator *coord)
{
    return coord->phase == PHASE_RUNNING || coord->phase == PHASE_STOPPING;
}

/* A round without signals may lack stacks, so rankctl needs another. */
static bool is_recent(const struct round *round, int64_t max_age_ms,
                      int64_t now_ms)
{
    return round->may_signal && now_ms - round->began_ms <= max_age_ms;
}

void stalls_request_stacks(struct coordinator *coord, int64_t max_age_ms,
                           int64_t now_ms)
{
    if (!has_workers(coord))
        return;

    const struct round *round = &watch_open(coord)->round;
    coord->now_ms = now_ms;
    if (!round->open && !is_recent(round, max_age_ms, now_ms))
        hangs_ask_for_stacks(coord, true);
}

bool stalls_fill_stack_status(const struct coordinator *coord,
                              struct run_status *status,
                              const struct status_request *request)
{
    const struct attempt_watch *watch = watch_find(coord);

    if (!has_workers(coord) || !watch) {
        status->finding = "no workers are running";
        return false;
    }
    status->stacks_pending = watch->round.open;
    if (status->stacks_pending)
        return false;
    /* A snapshot of a healthy run always has an odd one. */
    status->stalled =
        !hangs_is_advancing(watch, request->now_ms) && watch->expecting > 0;
    status->finding =
        status->stalled        ? diagnosis_finding(watch->round.diagnosis)
        : watch->expecting > 0 ? "the run is making progress"
                               : "the run reports no progress, so these stacks "
                                 "blame no rank";
    return true;
}

void stalls_send_stacks(const struct coordinator *coord,
                        const struct status_request *request)
{
    const struct diagnosis *diagnosis = watch_find(coord)->round.diagnosis;
    const struct stack *group;

    for (size_t i = 0;
         i < MAX_GROUPS_SENT && (group = diagnosis_group(diagnosis, i)); i++)
        request->send(
            &(struct message){.type = MESSAGE_STACK_GROUP, .stack = *group},
            request->arg);
}
