/*
 * rankrun-slurm's commands about a job. Each prints its answer, and returns an
 * exit status.
 */
#ifndef RANKRUN_CMD_RANKRUN_SLURM_JOB_CALLS_H
#define RANKRUN_CMD_RANKRUN_SLURM_JOB_CALLS_H

/* Prints the fields of struct job_status, with the time in seconds. */
int call_status(const char *job);

/* Prints each plain job id that a name such as 55_0 or 55+1 stands for. */
int call_ids(const char *name);

/* Prints the batch script, or nothing if the job has none. */
int call_script(const char *job);

/* Prints SLURM_HELPER_DONE, or Slurm's reason. */
int call_requeue(const char *job);

#endif
