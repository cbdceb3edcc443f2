/*
 * Finds the hosts and ports at which a Slurm job's launchers may listen, for
 * --job. A run's ports are derived from its label, as in src/slurm/ports.h.
 */
#ifndef RANKRUN_CMD_RANKCTL_JOB_ENDPOINTS_H
#define RANKRUN_CMD_RANKCTL_JOB_ENDPOINTS_H

#include "src/cmd/rankctl/query.h"
#include "src/util/strv.h"

/* Start with zeroes. */
struct job_endpoints {
    struct strv hosts;
    struct strv labels; /* one for each host */
    struct strv ranges; /* ranges of ports; "" is the default */
};

bool job_is_valid(const char *job);

/* Asks slurmctld about a job, which is given as ID or ID.STEP. */
int job_endpoints_find(struct job_endpoints *endpoints, const char *job,
                       struct error *error);
void job_endpoints_add_to(const struct job_endpoints *endpoints,
                          struct status_query *query);
void job_endpoints_clear(struct job_endpoints *endpoints);

#endif
