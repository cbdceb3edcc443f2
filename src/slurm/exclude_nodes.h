/*
 * Requeues a job with more nodes in its ExcNodeList. That needs no privilege,
 * and affects no other job. It uses scontrol, also where rankrun-slurm works.
 */
#ifndef RANKRUN_SLURM_EXCLUDE_NODES_H
#define RANKRUN_SLURM_EXCLUDE_NODES_H

#include "src/util/error.h"
#include "src/util/strv.h"

#define MAX_REQUEUES_FOR_BAD_NODES 5

/*
 * nodes is a host list. This blocks. It fails, and leaves the job running, if
 * the job has used up such requeues or could not start without those nodes.
 */
int slurm_requeue_excluding(const char *job, const char *nodes,
                            struct error *error);

/* Adds the nodes that the job still has, or none if Slurm does not tell. */
void slurm_list_job_nodes(const char *job, struct strv *names);

#endif
