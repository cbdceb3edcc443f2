/*
 * A running job, as slurmctld has it. Every call runs rankrun-slurm and blocks.
 */
#ifndef SLURM_JOB_CONTROL_H
#define SLURM_JOB_CONTROL_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/error.h"

/* rankrun-slurm prints these numbers. */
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

/* What rankrun-slurm prints once it has carried out a request. */
#define JOB_CONTROL_DONE "done"

bool job_get_status(const char *job, struct job_status *status);

/*
 * Has Slurm send JOB_NUDGE_SIGNAL to every process of JOB.STEP. Those that do
 * not watch for it ignore it.
 */
#define JOB_NUDGE_SIGNAL SIGURG
int job_nudge_step(const char *step, struct error *error);

int job_requeue(const char *job, struct error *error);

#endif
