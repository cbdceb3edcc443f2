/* What the SLURM_* variables say about the job and step around a process. */
#ifndef RANKRUN_SLURM_JOB_H
#define RANKRUN_SLURM_JOB_H

#include <stdbool.h>

#include "src/util/error.h"
#include "src/util/strv.h"

/* Higher ids mark the batch script, salloc's shell and ssh logins. */
#define LAST_REAL_STEP_ID 0xffffffefL

/*
 * The strings point into the environment. A container may hide most variables.
 */
struct slurm_job {
    const char *id;      /* NULL outside Slurm */
    const char *step_id; /* NULL outside a step, or if hidden */
    bool in_step;
    const char *node_name;      /* of this node; NULL on a login host */
    const char *launch_address; /* srun's host, as this node sees it */
    int het_groups;             /* 0 unless the job is heterogeneous */

    /* These describe the step or, outside a step, the job. */
    int nodes;
    const char *nodes_variable;
    struct strv node_names;

    int node_id;
    int tasks;
    int task_id;
    int local_tasks;
    int local_id;
    bool is_arbitrary; /* the user has chosen the order of the tasks */

    int gpus; /* on this node; 0 if none */
    const char *gpus_variable;
    int own_gpus; /* how many this task sees, if not all; otherwise 0 */
};

int slurm_job_read(struct slurm_job *job, char *const *env,
                   struct error *error);
void slurm_job_clear(struct slurm_job *job);

/*
 * Adds the entries of CUDA_VISIBLE_DEVICES, or of another vendor's equivalent.
 * Returns that variable's name, or NULL if none is set.
 */
const char *visible_gpus_read(char *const *env, struct strv *entries);

/* Returns JOB.STEP, or JOB if the step is unknown, or "" outside Slurm. */
char *slurm_job_label(const struct slurm_job *job);

#endif
