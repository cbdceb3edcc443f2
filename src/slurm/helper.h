/* Runs rankrun-slurm. Its calls block. */
#ifndef RANKRUN_SLURM_HELPER_H
#define RANKRUN_SLURM_HELPER_H

#include "src/slurm/job_status.h"
#include "src/util/error.h"

/* What rankrun-slurm prints once it has carried out a request. */
#define SLURM_HELPER_DONE "done"

/*
 * Tries whether it starts. The error names the file, and gives its own words.
 */
int slurm_helper_check(struct error *error);

/* What it prints, or NULL if there is no answer. subject may be NULL. */
char *slurm_helper_ask(const char *question, const char *subject);

/* A node's NodeAddr, or NULL. */
char *slurm_node_address(const char *node);

bool slurm_helper_job_status(const char *job, struct job_status *status);
int slurm_helper_requeue(const char *job, struct error *error);

#endif
