/*
 * Reads the state of this process's Slurm job and requeues it, by the best way
 * that there is. In a container, rankrun-slurm is usually not among them.
 */
#ifndef RANKRUN_LAUNCHER_SLURM_JOB_CONTROL_H
#define RANKRUN_LAUNCHER_SLURM_JOB_CONTROL_H

#include "src/config/plan.h"
#include "src/slurm/job_status.h"

enum job_access {
    JOB_ACCESS_NONE,
    JOB_ACCESS_END_TIME, /* only the time limit at the step's start */
    JOB_ACCESS_FULL,
};

/*
 * Call this once, before the others. It blocks. Unless the access is full, the
 * error says why rankrun-slurm cannot be used.
 */
enum job_access job_control_open(const struct plan *plan, struct error *error);

/* These block. Any thread may call them, also after the plan is gone. */
bool job_get_status(struct job_status *status);
int job_requeue(struct error *error);

/* As slurm_requeue_excluding. */
int job_requeue_excluding(const char *nodes, struct error *error);

#endif
