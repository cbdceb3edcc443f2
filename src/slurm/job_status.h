/* A running job, as slurmctld has it. */
#ifndef RANKRUN_SLURM_JOB_STATUS_H
#define RANKRUN_SLURM_JOB_STATUS_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* rankrun-slurm prints these numbers, and they go over the wire. */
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

/* Whether a preemption has set out to end the job in its present life. */
bool job_record_is_preempted(const struct job_record *record);

/* A heterogeneous job ends with the first of its components. */
void job_status_add(struct job_status *status, const struct job_record *record,
                    bool is_first);

#endif
