/* The state of a job, as slurmctld reports it. */
#ifndef RANKRUN_SLURM_JOB_STATUS_H
#define RANKRUN_SLURM_JOB_STATUS_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/*
 * Keep this order: rankrun-slurm prints the numbers, and messages carry them.
 */
enum job_stage {
    JOB_IS_RUNNING,
    JOB_IS_SUSPENDED,
    JOB_IS_IN_GRACE, /* preempted, but allowed to run a little longer */
    JOB_IS_PREEMPTED,
    JOB_IS_TIMED_OUT,
    JOB_IS_OTHER, /* cancelled, failed, or in the queue again */
};

struct job_status {
    enum job_stage stage;
    int64_t left_ms; /* until its time limit */
    bool may_requeue;
};

/* Slurm's record of a job, or of one component of a heterogeneous job. */
struct job_record {
    enum job_stage stage; /* by its state alone, so never JOB_IS_IN_GRACE */
    time_t start, end, preempted, suspended; /* 0 for never */
    bool may_requeue;
};

/* Whether the job has been preempted for good since it last started. */
bool job_record_is_preempted(const struct job_record *record);

/*
 * Merges a record into the status. A heterogeneous job ends when the first of
 * its components does, so the furthest stage and the shortest time count.
 */
void job_status_add(struct job_status *status, const struct job_record *record,
                    bool is_first);

#endif
