/*
 * Looks up facts in Slurm: through rankrun-slurm, or through scontrol where
 * that helper does not start. All of these calls block. Those that return a
 * text return NULL if Slurm gives none.
 */
#ifndef RANKRUN_SLURM_LOOKUP_H
#define RANKRUN_SLURM_LOOKUP_H

#include "src/util/error.h"

/* Checks that one of the two runs. The error is that of the helper. */
int slurm_lookup_check(struct error *error);

/* Returns a node's NodeAddr. */
char *slurm_node_address(const char *node);

/*
 * Returns a line for each plain id that a name from squeue stands for: one for
 * 55_0 or 55+1, and each component's for a heterogeneous job.
 */
char *slurm_job_ids(const char *name);

/* Returns a line for each of the job's steps: its id and its list of nodes. */
char *slurm_job_steps(const char *job);

char *slurm_job_script(const char *job);

/* Returns a line for each range of ports that the site gives the plugin. */
char *slurm_plugin_ports(void);

#endif
