#include "src/slurm/job_status.h"

#include <limits.h>

#include "src/util/macros.h"

/*
 * Preemption by QOS sets the preemption time even if it only suspends the job,
 * so that time must be later than the last suspension.
 */
bool job_record_is_preempted(const struct job_record *record)
{
    return record->preempted >= record->start &&
           record->preempted > record->suspended;
}

void job_status_add(struct job_status *status, const struct job_record *record,
                    bool is_first)
{
    enum job_stage stage =
        record->stage == JOB_IS_RUNNING && job_record_is_preempted(record)
            ? JOB_IS_IN_GRACE
            : record->stage;
    int64_t left_seconds = record->end - time(NULL);
    int64_t left_ms = MIN(MAX(left_seconds, 0), INT_MAX) * 1000;

    if (is_first)
        *status = (struct job_status){.stage = stage, .left_ms = left_ms};
    status->stage = MAX(status->stage, stage);
    status->left_ms = MIN(status->left_ms, left_ms);
    status->may_requeue |= record->may_requeue;
}
