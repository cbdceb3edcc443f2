/* From 26.05, libslurm takes plain job ids only with this. */
#define SLURM_BACKWARD_COMPAT

#include "slurm/job_calls.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "slurm/job_control.h"
#include "util/macros.h"

/* The answer for one job may hold the other elements of its array too. */
static bool is_part_of(const slurm_job_info_t *record, uint32_t job)
{
    return record->job_id == job || record->het_job_id == job;
}

/* Preemption by QOS sets its time also in a job that it only suspends. */
static bool is_in_grace(const slurm_job_info_t *record)
{
    return record->preempt_time >= record->start_time &&
           record->preempt_time > record->suspend_time;
}

static enum job_stage stage_of(const slurm_job_info_t *record)
{
    switch (record->job_state & JOB_STATE_BASE) {
    case JOB_RUNNING:
        return is_in_grace(record) ? JOB_IS_IN_GRACE : JOB_IS_RUNNING;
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

/* A heterogeneous job ends with the first of its components. */
int call_status(const char *job)
{
    uint32_t id = strtoul(job, NULL, 10);
    enum job_stage stage = JOB_IS_RUNNING;
    bool found = false, may_requeue = false;
    time_t left = INT_MAX;
    job_info_msg_t *answer;

    if (slurm_load_job(&answer, id, SHOW_ALL) != SLURM_SUCCESS) {
        slurm_perror("rankrun-slurm: cannot ask slurmctld");
        return EXIT_FAILURE;
    }

    time_t now = time(NULL);
    for (uint32_t i = 0; i < answer->record_count; i++) {
        const slurm_job_info_t *record = &answer->job_array[i];

        if (!is_part_of(record, id))
            continue;
        found = true;
        stage = MAX(stage, stage_of(record));
        left = MIN(left, record->end_time - now);
        may_requeue |= record->batch_flag && record->requeue;
    }
    slurm_free_job_info_msg(answer);
    if (!found)
        return EXIT_FAILURE;
    printf("%d %d %d\n", stage, (int)MAX(left, 0), may_requeue);
    return EXIT_SUCCESS;
}

int call_script(const char *job)
{
    int result = slurm_job_batch_script(stdout, strtoul(job, NULL, 10));

    return result == SLURM_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* reason is 0 or an errno of Slurm's. */
static int print_outcome(int reason)
{
    puts(reason ? slurm_strerror(reason) : JOB_CONTROL_DONE);
    return reason ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* slurm_kill_job_step has had three signatures. */
typedef int (*kill_by_ids_f)(uint32_t, uint32_t, uint16_t);
typedef int (*kill_with_flags_f)(uint32_t, uint32_t, uint16_t, uint16_t);
typedef int (*kill_by_struct_f)(slurm_step_id_t *, uint16_t, uint16_t);

static int kill_by_ids(kill_by_ids_f call, slurm_step_id_t step)
{
    return call(step.job_id, step.step_id, JOB_NUDGE_SIGNAL);
}

static int kill_with_flags(kill_with_flags_f call, slurm_step_id_t step)
{
    return call(step.job_id, step.step_id, JOB_NUDGE_SIGNAL, 0);
}

static int kill_by_struct(kill_by_struct_f call, slurm_step_id_t step)
{
    return call(&step, JOB_NUDGE_SIGNAL, 0);
}

static int nudge_component(uint32_t job, uint32_t step)
{
    slurm_step_id_t id = {
        .job_id = job, .step_id = step, .step_het_comp = NO_VAL};

    /* clang-format off */
    return _Generic(&slurm_kill_job_step,
                    kill_by_ids_f: kill_by_ids,
                    kill_with_flags_f: kill_with_flags,
                    kill_by_struct_f: kill_by_struct)(slurm_kill_job_step, id);
    /* clang-format on */
}

/* A step may span any of a heterogeneous job's components. */
int call_nudge(const char *job_and_step)
{
    char *dot;
    uint32_t job = strtoul(job_and_step, &dot, 10);
    int reason = ESLURM_INVALID_JOB_ID;
    job_info_msg_t *answer;

    if (*dot != '.')
        return print_outcome(reason);
    if (slurm_load_job(&answer, job, SHOW_ALL) != SLURM_SUCCESS)
        return print_outcome(errno);
    for (uint32_t i = 0; i < answer->record_count; i++) {
        const slurm_job_info_t *record = &answer->job_array[i];

        if (!is_part_of(record, job))
            continue;
        if (nudge_component(record->job_id, strtoul(dot + 1, NULL, 10)) ==
            SLURM_SUCCESS)
            reason = 0;
        else if (reason)
            reason = errno;
    }
    slurm_free_job_info_msg(answer);
    return print_outcome(reason);
}

int call_requeue(const char *job)
{
    int result = slurm_requeue(strtoul(job, NULL, 10), 0);

    return print_outcome(result == SLURM_SUCCESS ? 0 : errno);
}
