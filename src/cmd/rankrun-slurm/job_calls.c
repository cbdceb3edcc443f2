/* From 26.05, libslurm accepts plain job ids only if this is defined. */
#define SLURM_BACKWARD_COMPAT

#include "src/cmd/rankrun-slurm/job_calls.h"

#include <errno.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/slurm/helper.h"
#include "src/slurm/job_status.h"

/* The answer for one job may hold the other elements of its array too. */
static bool is_part_of(const slurm_job_info_t *record, uint32_t job)
{
    return record->job_id == job || record->het_job_id == job;
}

static enum job_stage stage_of(const slurm_job_info_t *record)
{
    switch (record->job_state & JOB_STATE_BASE) {
    case JOB_RUNNING:
        return JOB_IS_RUNNING;
    case JOB_SUSPENDED:
        return JOB_IS_SUSPENDED;
    case JOB_PREEMPTED:
        return JOB_IS_PREEMPTED;
    case JOB_TIMEOUT:
        return JOB_IS_TIMED_OUT;
    default:
        return JOB_IS_OTHER;
    }
}

int call_status(const char *job)
{
    uint32_t id = strtoul(job, NULL, 10);
    struct job_status status = {0};
    bool found = false;
    job_info_msg_t *answer;

    if (slurm_load_job(&answer, id, SHOW_ALL) != SLURM_SUCCESS) {
        slurm_perror("rankrun-slurm: cannot ask slurmctld");
        return EXIT_FAILURE;
    }
    for (uint32_t i = 0; i < answer->record_count; i++) {
        const slurm_job_info_t *record = &answer->job_array[i];

        if (!is_part_of(record, id))
            continue;
        job_status_add(
            &status,
            &(struct job_record){stage_of(record), record->start_time,
                                 record->end_time, record->preempt_time,
                                 record->suspend_time,
                                 record->batch_flag && record->requeue},
            !found);
        found = true;
    }
    slurm_free_job_info_msg(answer);
    if (!found)
        return EXIT_FAILURE;
    printf("%d %d %d\n", status.stage, (int)(status.left_ms / 1000),
           status.may_requeue);
    return EXIT_SUCCESS;
}

static bool is_named(const slurm_job_info_t *record, uint32_t id,
                     char separator, unsigned long index)
{
    if (separator == '_')
        return record->array_job_id == id && record->array_task_id == index;
    if (separator == '+')
        return record->het_job_id == id && record->het_job_offset == index;
    return is_part_of(record, id);
}

/* The name is like 55, 55_0 or 55+1. */
int call_ids(const char *name)
{
    char *separator;
    uint32_t id = strtoul(name, &separator, 10);
    unsigned long index = *separator ? strtoul(separator + 1, NULL, 10) : 0;
    int status = EXIT_FAILURE;
    job_info_msg_t *answer;

    if (slurm_load_job(&answer, id, SHOW_ALL) != SLURM_SUCCESS)
        return EXIT_FAILURE;
    for (uint32_t i = 0; i < answer->record_count; i++) {
        const slurm_job_info_t *record = &answer->job_array[i];

        if (is_named(record, id, *separator, index)) {
            printf("%u\n", record->job_id);
            status = EXIT_SUCCESS;
        }
    }
    slurm_free_job_info_msg(answer);
    return status;
}

int call_script(const char *job)
{
    int result = slurm_job_batch_script(stdout, strtoul(job, NULL, 10));

    return result == SLURM_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}

int call_requeue(const char *job)
{
    bool done = slurm_requeue(strtoul(job, NULL, 10), 0) == SLURM_SUCCESS;

    puts(done ? SLURM_HELPER_DONE : slurm_strerror(errno));
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
