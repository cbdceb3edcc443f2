/*
 * Asks Slurm through scontrol, where rankrun-slurm is missing. All of these
 * calls block.
 */
#ifndef RANKRUN_SLURM_SCONTROL_H
#define RANKRUN_SLURM_SCONTROL_H

#include "src/slurm/job_status.h"
#include "src/util/error.h"

/*
 * Whether scontrol is on PATH and can read its config. slurmctld is not asked.
 */
bool scontrol_runs(void);

/* The arguments and the result are those of capture_output. */
char *scontrol_run(char *const *argv, const char *input, bool with_stderr);

/* Returns a name that stands for this job alone, in a command that changes it.
 */
char *scontrol_name_of_job(const char *job);

bool scontrol_job_status(const char *job, struct job_status *status);
int scontrol_requeue(const char *job, struct error *error);

/* These answer as the functions of lookup.h do, but may return "" for NULL. */
char *scontrol_node_address(const char *node);
char *scontrol_job_ids(const char *name);
char *scontrol_job_steps(const char *job);
char *scontrol_job_script(const char *job);
char *scontrol_plugin_ports(const char *unused);

#endif
