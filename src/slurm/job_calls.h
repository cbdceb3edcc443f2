/*
 * rankrun-slurm's side of job_control.h. Each prints, and returns an exit
 * status.
 */
#ifndef SLURM_JOB_CALLS_H
#define SLURM_JOB_CALLS_H

/* The fields of struct job_status, with the time in seconds. */
int call_status(const char *job);

/* The batch script, or nothing if the job has none. */
int call_script(const char *job);

/* These print JOB_CONTROL_DONE, or Slurm's reason. */
int call_nudge(const char *job_and_step);
int call_requeue(const char *job);

#endif
