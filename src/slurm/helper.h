/* Asks Slurm through the program rankrun-slurm. All of these calls block. */
#ifndef RANKRUN_SLURM_HELPER_H
#define RANKRUN_SLURM_HELPER_H

#include "src/slurm/job_status.h"
#include "src/util/error.h"

/* What rankrun-slurm prints once it has carried out a request. */
#define SLURM_HELPER_DONE "done"

/*
 * Checks that rankrun-slurm starts. If not, the error names the file or quotes
 * what it printed.
 */
int slurm_helper_check(struct error *error);

/* Returns what rankrun-slurm prints, or NULL. subject may be NULL. */
char *slurm_helper_ask(const char *question, const char *subject);

bool slurm_helper_job_status(const char *job, struct job_status *status);
int slurm_helper_requeue(const char *job, struct error *error);

#endif
